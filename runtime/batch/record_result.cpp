#include "runtime/batch/record_result.hpp"

#include <algorithm>
#include <cellflow/error.hpp>
#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "runtime/graph/tile_data.hpp"
#include "runtime/text/json.hpp"

namespace cellflow::detail {
namespace {

// Each thread reuses its buffers for all its records.
struct ResultBuffers {
  static ResultBuffers& own() noexcept {
    static thread_local ResultBuffers buffers;
    return buffers;
  }

  OutputText text;
  OutputText row;  // for a record that runs by itself, the CSV row that follows the JSON
};

void end_csv_row(OutputText& text) {
  for (std::size_t cells = text.take_guarded_cells(); cells != 0; --cells) text.append(ResultFormat::guard_mark);
}

class ResultFunction final : public Function {
 public:
  ResultFunction(NamedTerms outputs, ResultFormat format) : outputs_(std::move(outputs)), format_(std::move(format)) {
    for (const auto& output : outputs_)
      keys_.push_back((keys_.empty() ? '{' : ',') + Value(output.first).to_json() + ':');
  }

  // Each output is written as soon as it is evaluated, so that the first one with any fault is the one that is
  // reported.
  void call(const Operand* arguments, Levels levels, Slot* outputs, NodeContext& context) const override {
    cel::Scope scope(arguments, levels, &context);
    auto& [text, row] = ResultBuffers::own();
    text.reset();
    row.reset();
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      Value room;
      const Datum value = plain_datum(outputs_[i].second.term->evaluate(scope, room));
      try {
        if (format_.has_json()) text.append_json(keys_[i], value);
        if (format_.csv) row.append_csv(value, i, outputs_.size(), *format_.csv);
      } catch (const Error& error) {
        throw Error("the output " + keys_[i].substr(1) + ' ' + error.what());
      }
    }
    if (format_.has_json()) end_object(text);
    end_csv_row(row);
    text.append(row.text());
    outputs->publish(Value(text.text()));
  }

  TileForm tile_form() const noexcept override {
    const auto has_kernel = [](const auto& output) { return output.second.kernel != nullptr; };
    return std::ranges::all_of(outputs_, has_kernel) ? TileForm::pure : TileForm::none;
  }

  [[gnu::flatten]] void call_tile(TileCall& call) const override {
    cel::TileScope scope(call);
    std::vector<Column> columns;
    columns.reserve(outputs_.size());
    for (const auto& output : outputs_) {
      Datum* const room = scope.memory.datums(call.rows.back() + std::size_t{1}).data();
      columns.push_back(output.second.kernel->evaluate(scope, call.rows, room));
    }
    OutputText& text = ResultBuffers::own().text;
    text.reset(scope.memory.budget_left());
    const bool needs_json = !format_.csv || !format_.tiles_are_saved || format_.tiles_are_saved();
    for (const TileRow row : call.rows) {
      const std::size_t start = text.size();
      const bool is_written = write_row(text, columns, row, needs_json);
      if (!is_written) text.shorten_to(start);
      if (text.size() > scope.memory.budget_left()) throw TileOverBudget();
      call.outputs[row] =
          is_written ? Datum::pointing_at(Datum::Kind::text, nullptr, text.size() - start) : Datum::unknown();
    }
    // The rows get their addresses only now, since the buffer moves when it grows.
    const char* next = scope.memory.copy(text.text()).text().data();
    for (const TileRow row : call.rows) {
      Datum& result = call.outputs[row];
      if (result.is_mark()) continue;
      result = Datum::of_text({next, result.size});
      next += result.size;
    }
  }

 private:
  void end_object(OutputText& text) const {
    if (outputs_.empty()) text.append('{');
    text.append('}');
    if (format_.csv) text.append('\n');
  }

  // Returns false if the row must run by itself.
  bool write_row(OutputText& text, std::span<const Column> columns, std::size_t row, bool needs_json) const {
    if (std::ranges::any_of(columns, [&](const Column& column) { return column[row].is_mark(); })) return false;
    try {
      if (!needs_json) {
        text.append('\n');
      } else if (format_.has_json()) {
        for (std::size_t i = 0; i < columns.size(); ++i) text.append_json(keys_[i], columns[i][row]);
        end_object(text);
      }
      if (format_.csv) {
        for (std::size_t i = 0; i < columns.size(); ++i)
          text.append_csv(columns[i][row], i, columns.size(), *format_.csv);
        end_csv_row(text);
      }
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  const NamedTerms outputs_;
  const ResultFormat format_;
  std::vector<std::string> keys_;  // all the JSON that comes before each output's value: {"first": or ,"later":
};

}  // namespace

std::unique_ptr<const Function> result_function(NamedTerms outputs, const ResultFormat& format) {
  return std::make_unique<ResultFunction>(std::move(outputs), format);
}

Value result_from_saved(std::string_view json, const ResultFormat& format) {
  if (!format.csv) return json;
  const Value outputs = parse_json(json);
  OutputText& text = ResultBuffers::own().row;
  text.reset();
  text.append(json);
  text.append('\n');
  std::size_t position = 0;
  for (const auto& output : outputs.as_map()) {
    text.append_csv(plain_datum(output.second), position, outputs.as_map().size(), *format.csv);
    ++position;
  }
  end_csv_row(text);
  return text.text();
}

}  // namespace cellflow::detail
