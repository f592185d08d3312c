#include "runtime/batch/record_result.hpp"

#include <algorithm>
#include <cellflow/error.hpp>
#include <cstdint>
#include <cstring>
#include <utility>

#include "runtime/graph/tile_data.hpp"
#include "runtime/records/packed_values.hpp"
#include "runtime/text/json.hpp"
#include "state/encoding/short_text.hpp"

namespace cellflow::detail {
namespace {

// A result that is saved as it is starts with this, since an empty text stands for a dropped record.
constexpr char saved_result_mark = '=';

// Each thread reuses its buffers for all its records.
class ResultBuffers {
 public:
  // Returns a target for each writer, whose text is empty.
  static std::span<const RowTarget> targets_for(const std::vector<RowWriter>& writers, std::size_t limit = SIZE_MAX) {
    static thread_local ResultBuffers own;
    own.texts_.resize(std::max(own.texts_.size(), writers.size()));
    own.ends_.resize(own.texts_.size() * most_tile_rows);
    own.targets_.clear();
    for (std::size_t i = 0; i < writers.size(); ++i) {
      own.texts_[i].reset(limit);
      own.targets_.push_back({&writers[i], &own.texts_[i], &own.ends_[i * most_tile_rows]});
    }
    return own.targets_;
  }

 private:
  std::vector<OutputText> texts_;
  std::vector<std::uint32_t> ends_;
  std::vector<RowTarget> targets_;
};

// Returns the result that the targets hold for one record. It is in the first target's text.
std::string_view joined_parts(std::span<const RowTarget> targets) {
  if (targets.empty()) return "";
  OutputText& result = *targets[0].text;
  std::string sizes((targets.size() - 1) * sizeof(std::uint32_t), '\0');
  char* next_size = sizes.data();
  for (const RowTarget& target : targets.first(targets.size() - 1))
    next_size = put_raw(next_size, static_cast<std::uint32_t>(target.text->size()));
  for (const RowTarget& target : targets.subspan(1)) result.append(target.text->text());
  result.append(sizes);
  if (result.size() > largest_result) throw Error("the record's rows are larger than 1 GiB");
  return result.text();
}

}  // namespace

class ResultMaker::Helper final : public Function {
 public:
  explicit Helper(std::shared_ptr<const ResultMaker> maker) noexcept : maker_(std::move(maker)) {}

  void call(const Operand* arguments, Levels levels, Slot* outputs, NodeContext& context) const override {
    cel::Scope scope(arguments, levels, &context);
    outputs->publish(maker_->make_one(scope));
  }

  TileForm tile_form() const noexcept override {
    return std::ranges::all_of(maker_->rows_, has_kernels) ? TileForm::pure : TileForm::none;
  }

  void call_tile(TileCall& call) const override { maker_->make_tile(call); }

 private:
  const std::shared_ptr<const ResultMaker> maker_;
};

ResultMaker::ResultMaker(std::vector<CompiledRows> rows, std::size_t argument_count, ResultFormat format)
    : rows_(std::move(rows)), argument_count_(argument_count), format_(std::move(format)) {
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    std::vector<std::string> names;
    for (const auto& output : rows_[i].outputs) names.push_back(output.first);
    if (rows_[i].totals != nullptr) {
      writers_.emplace_back(*rows_[i].totals, std::move(names));
    } else {
      writers_.emplace_back(format_.destinations[i].format, format_.raw_csv, std::move(names));
    }
  }
  saves_objects_ = rows_.size() == 1 && rows_[0].result.empty() && rows_[0].lists.empty() && !rows_[0].record &&
                   format_.destinations[0].format != OutputFormat::parquet;
  if (saves_objects_ && format_.is_saved && !writers_[0].is_json())
    writers_.emplace_back(OutputFormat::jsonl, false, writers_[0].columns());
}

std::unique_ptr<const Function> ResultMaker::function(std::shared_ptr<const ResultMaker> maker) {
  return std::make_unique<Helper>(std::move(maker));
}

bool ResultMaker::needs_columns() const noexcept {
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    if (rows_[i].record && writers_[i].has_fixed_columns()) return true;
  }
  return false;
}

void ResultMaker::keep_columns(const std::vector<std::string>& names) {
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    if (rows_[i].record && writers_[i].has_fixed_columns()) writers_[i].keep_columns(names);
  }
}

bool ResultMaker::keeps_all_only_in_parquet() const noexcept {
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    if (rows_[i].record && format_.destinations[i].format != OutputFormat::parquet) return false;
  }
  return needs_columns();
}

void ResultMaker::leave_kept_columns() noexcept {
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    if (rows_[i].record) writers_[i].leave_kept_columns();
  }
}

Value ResultMaker::make_one(cel::Scope& scope) const {
  const std::span<const RowTarget> targets = ResultBuffers::targets_for(writers_);
  for (std::size_t i = 0; i < rows_.size(); ++i)
    make_rows(rows_[i], scope, saves_objects_ ? targets : targets.subspan(i, 1));
  return joined_parts(targets);
}

void ResultMaker::make_tile(TileCall& call) const {
  const std::span<const RowTarget> targets = ResultBuffers::targets_for(writers_, call.memory->budget_left());
  for (const TileRow row : call.rows) call.outputs[row] = Datum();
  const bool skips_json = targets.size() > rows_.size() && format_.tiles_are_saved && !format_.tiles_are_saved();
  if (skips_json) std::fill_n(targets[1].ends, most_tile_rows, 0);
  for (std::size_t i = 0; i < rows_.size(); ++i)
    make_tile_rows(rows_[i], call, argument_count_, saves_objects_ && !skips_json ? targets : targets.subspan(i, 1));
  join_tile(call, targets);
}

void ResultMaker::join_tile(TileCall& call, std::span<const RowTarget> targets) const {
  if (targets.size() == 1) {
    const char* const text = call.memory->copy(targets[0].text->text()).text().data();
    std::size_t start = 0;
    for (const TileRow row : call.rows) {
      if (!call.outputs[row].is_mark())
        call.outputs[row] = Datum::of_text({text + start, targets[0].ends[row] - start});
      start = targets[0].ends[row];
    }
    return;
  }
  std::size_t size = 0;
  for (const RowTarget& target : targets) size += target.text->size() + (call.rows.size() * sizeof(std::uint32_t));
  char* out = call.memory->bytes(size);
  for (std::size_t i = 0; i < call.rows.size(); ++i) {
    const auto part_of = [&](const RowTarget& target) {
      const std::size_t start = i == 0 ? 0 : target.ends[call.rows[i - 1]];
      return target.text->text().substr(start, target.ends[call.rows[i]] - start);
    };
    if (call.outputs[call.rows[i]].is_mark()) continue;
    char* const start = out;
    for (const RowTarget& target : targets) out = put_text_at(out, part_of(target));
    for (std::size_t part = 0; part + 1 < targets.size(); ++part)
      out = put_raw(out, static_cast<std::uint32_t>(part_of(targets[part]).size()));
    call.outputs[call.rows[i]] = Datum::of_text({start, out});
  }
}

std::string_view ResultMaker::one_of_several_parts(std::string_view result, std::size_t position) const noexcept {
  const std::size_t last = writers_.size() - 1;
  const char* const sizes = result.data() + result.size() - (last * sizeof(std::uint32_t));
  const char* start = result.data();
  for (std::size_t i = 0; i < last; ++i) {
    std::uint32_t size = 0;
    std::memcpy(&size, sizes + (i * sizeof size), sizeof size);
    if (i == position) return {start, size};
    start += size;
  }
  return {start, sizes};
}

std::string ResultMaker::saved_form() const {
  if (saves_objects_) return "";
  List parts;
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    const int format = rows_[i].totals != nullptr ? -1 : static_cast<int>(format_.destinations[i].format);
    parts.emplace_back(List{rows_[i].result, format, format_.raw_csv, Value::of(writers_[i].columns())});
  }
  return Value(std::move(parts)).to_json();
}

std::string_view ResultMaker::saved_text(std::string_view result, std::string& room) const {
  if (saves_objects_) return RowWriter::object_in_row(part(result, writers_.size() - 1));
  room = saved_result_mark;
  room += result;
  return room;
}

std::string_view ResultMaker::result_of_saved(std::string_view saved) const {
  if (!saves_objects_) return saved.substr(1);
  const std::span<const RowTarget> targets = ResultBuffers::targets_for(writers_);
  writers_.back().write_object(*targets.back().text, saved);
  if (targets.size() == 1) return targets[0].text->text();
  const Value object = parse_json(saved);
  List outputs;
  for (const auto& output : object.as_map()) outputs.push_back(output.second);
  writers_[0].write(*targets[0].text, outputs);
  RowWriter::end_record(*targets[0].text);
  return joined_parts(targets);
}

}  // namespace cellflow::detail
