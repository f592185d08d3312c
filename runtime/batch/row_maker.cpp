#include "runtime/batch/row_maker.hpp"

#include <algorithm>
#include <array>
#include <cellflow/error.hpp>
#include <optional>

#include "runtime/expression/operators.hpp"
#include "runtime/graph/tile_data.hpp"

namespace cellflow::detail {
namespace {

std::string label_in(const CompiledRows& rows, const std::string& key) {
  return rows.result.empty() ? key : "results." + rows.result + '.' + key;
}

// Each output is written as soon as it is evaluated, so that the first one with any fault is the one that is reported.
void make_row(const CompiledRows& rows, cel::Scope& scope, std::span<const RowTarget> targets) {
  Value room;
  if (rows.where && !cel::to_bool(rows.where->term->evaluate(scope, room), label_in(rows, "where"))) return;
  const auto write = [&](const std::string* output, const auto& add) {
    try {
      std::ranges::for_each(targets, add);
    } catch (const Error& error) {
      const std::string of_result = rows.result.empty() ? "" : " of the result " + rows.result;
      throw Error((output != nullptr ? "the output " + Value(*output).to_json() : "the kept record") + of_result +
                  ": " + error.what());
    }
  };
  std::array<std::size_t, 2> starts{};
  for (std::size_t i = 0; i < targets.size(); ++i) starts.at(i) = targets[i].writer->begin(*targets[i].text);
  if (rows.record) {
    const Datum record = plain_datum(rows.record->term->evaluate(scope, room));
    write(nullptr, [&](const RowTarget& target) { target.writer->add_record(*target.text, record); });
  }
  for (std::size_t i = 0; i < rows.outputs.size(); ++i) {
    const Datum value = plain_datum(rows.outputs[i].second.term->evaluate(scope, room));
    write(&rows.outputs[i].first, [&](const RowTarget& target) { target.writer->add(*target.text, i, value); });
  }
  for (std::size_t i = 0; i < targets.size(); ++i) {
    targets[i].writer->end(*targets[i].text, starts.at(i));
    if (targets[i].text->size() > largest_result) throw Error("the record's rows are larger than 1 GiB");
  }
}

// Null has no items.
const List& items_of_each(const CompiledRows& rows, std::size_t list, const Value& value) {
  static const List no_items;
  return value.is_null() ? no_items : cel::to_list(value, label_in(rows, "each." + rows.lists[list].first));
}

void make_row_of_each_item(const CompiledRows& rows, cel::Scope& scope, std::span<const RowTarget> targets) {
  std::array<Value, cel::most_each_lists> rooms;
  std::array<const List*, cel::most_each_lists> lists{};
  for (std::size_t i = 0; i < rows.lists.size(); ++i) {
    lists.at(i) = &items_of_each(rows, i, rows.lists[i].second.term->evaluate(scope, rooms.at(i)));
    if (lists.at(i)->size() != lists[0]->size()) {
      throw Error(label_in(rows, "each") + ": the lists have different sizes, " + std::to_string(lists[0]->size()) +
                  " and " + std::to_string(lists.at(i)->size()));
    }
  }
  for (std::size_t item = 0; item < lists[0]->size(); ++item) {
    for (std::size_t i = 0; i < rows.lists.size(); ++i) scope.locals.at(cel::deepest_macro + i) = &(*lists.at(i))[item];
    make_row(rows, scope, targets);
  }
}

// Makes the rows of a tile's records. With `each`, the items of all records are gathered into tiles of their own, with
// a copy of their record's arguments beside each.
class TileRowMaker {
 public:
  TileRowMaker(const CompiledRows& rows, TileCall& call, std::span<const RowTarget> targets)
      : rows_(rows), call_(call), targets_(targets), memory_(*call.memory), columns_(rows.outputs.size()) {}

  void make_for_records() {
    cel::TileScope scope(call_);
    const std::size_t height = call_.rows.back() + std::size_t{1};
    rooms_ = memory_.datums(height * (rows_.outputs.size() + 2));
    make(scope, call_.rows, [](std::size_t row) { return row; });
    end_records_before(SIZE_MAX);
  }

  void make_for_items(std::size_t argument_count) {
    const std::vector<Column> lists = evaluate_lists();
    const std::size_t width = argument_count + lists.size();
    constexpr std::size_t datums_at_once = 16'384;
    const std::size_t height =
        std::clamp<std::size_t>(datums_at_once / (width + rows_.outputs.size()), 1, most_tile_rows);
    rooms_ = memory_.datums(height * (rows_.outputs.size() + 2));
    const std::span<Datum> cells = memory_.datums(height * width);
    std::vector<Column> arguments;
    arguments.reserve(argument_count);
    for (std::size_t i = 0; i < argument_count; ++i) arguments.emplace_back(&cells[i * height]);
    cel::TileScope scope(call_);
    scope.arguments = arguments.data();
    for (std::size_t i = 0; i < lists.size(); ++i)
      scope.locals.at(cel::deepest_macro + i) = Column(&cells[(argument_count + i) * height]);

    std::vector<TileRow> records;
    const auto make_gathered = [&] {
      memory_.spend(records.size() * width);
      if (!records.empty()) make(scope, first_rows(records.size()), [&](std::size_t row) { return records[row]; });
      records.clear();
    };
    for (const TileRow record : call_.rows) {
      for (std::size_t item = 0, count = count_items(lists, record); item < count; ++item) {
        Datum* const row = &cells[records.size()];
        for (std::size_t i = 0; i < argument_count; ++i) row[i * height] = call_.arguments[i][record];
        for (std::size_t i = 0; i < lists.size(); ++i)
          row[(argument_count + i) * height] = items_in(lists[i][record])[item];
        records.push_back(record);
        if (records.size() == height) make_gathered();
      }
    }
    make_gathered();
    end_records_before(SIZE_MAX);
  }

 private:
  static ListItems items_in(const Datum& list) noexcept { return ListItems::of(list).value_or(ListItems()); }

  std::vector<Column> evaluate_lists() {
    cel::TileScope scope(call_);
    std::vector<Column> lists;
    for (const auto& list : rows_.lists)
      lists.push_back(
          list.second.kernel->evaluate(scope, call_.rows, memory_.datums(call_.rows.back() + std::size_t{1}).data()));
    return lists;
  }

  std::size_t count_items(std::span<const Column> lists, std::size_t record) {
    const std::size_t count = items_in(lists[0][record]).size();
    for (const Column& list : lists) {
      const bool is_list = list[record].kind == Datum::Kind::null || ListItems::of(list[record]);
      if (!is_list || items_in(list[record]).size() != count) call_.outputs[record] = Datum::unknown();
    }
    return call_.outputs[record].is_mark() ? 0 : count;
  }

  // Notes where the text ends for each record before `record` that is still open.
  void end_records_before(std::size_t record) {
    for (; ended_ < call_.rows.size() && call_.rows[ended_] < record; ++ended_) {
      for (const RowTarget& target : targets_) {
        RowWriter::end_record(*target.text);
        target.ends[call_.rows[ended_]] = static_cast<std::uint32_t>(target.text->size());
      }
    }
  }

  // `record_of` gives the tile's row for each of `rows`.
  template <class RecordOf>
  void make(cel::TileScope& scope, Rows rows, RecordOf record_of) {
    const std::size_t height = rooms_.size() / (columns_.size() + 2);
    const auto evaluate = [&](const cel::Compiled& compiled, Rows wanted, std::size_t room) {
      return compiled.kernel->evaluate(scope, wanted, &rooms_[room * height]);
    };
    RowSet chosen;
    if (rows_.where) {
      const Column tests = evaluate(*rows_.where, rows, columns_.size());
      chosen.select(rows, [&](std::size_t row) {
        if (tests[row].kind != Datum::Kind::boolean) call_.outputs[record_of(row)] = Datum::unknown();
        return tests[row].kind == Datum::Kind::boolean && tests[row].boolean();
      });
      rows = chosen;
    }
    if (rows.empty()) return;
    const Column record = rows_.record ? evaluate(*rows_.record, rows, columns_.size() + 1) : Column();
    for (std::size_t i = 0; i < columns_.size(); ++i) columns_[i] = evaluate(rows_.outputs[i].second, rows, i);
    for (const TileRow row : rows) {
      end_records_before(record_of(row));
      if (!write_row(rows_.record ? &record : nullptr, row)) call_.outputs[record_of(row)] = Datum::unknown();
    }
  }

  // What has been written of a record that must run by itself is not used.
  bool write_row(const Column* record, std::size_t row) {
    if (std::ranges::any_of(columns_, [&](const Column& column) { return column[row].is_mark(); })) return false;
    for (const RowTarget& target : targets_) {
      const std::size_t start = target.text->size();
      try {
        target.writer->write(*target.text, record, columns_, row);
      } catch (const Error&) {
        target.text->shorten_to(start);
        return false;
      }
      if (target.text->size() > std::min(memory_.budget_left(), largest_result)) throw TileOverBudget();
    }
    return true;
  }

  const CompiledRows& rows_;
  TileCall& call_;
  const std::span<const RowTarget> targets_;
  TileMemory& memory_;
  std::vector<Column> columns_;
  std::span<Datum> rooms_;  // for each output, for `where` and for the record
  std::size_t ended_ = 0;   // how many of the tile's records have their ends
};

}  // namespace

void make_rows(const CompiledRows& rows, cel::Scope& scope, std::span<const RowTarget> targets) {
  if (rows.lists.empty()) {
    make_row(rows, scope, targets);
  } else {
    make_row_of_each_item(rows, scope, targets);
  }
  for (const RowTarget& target : targets) RowWriter::end_record(*target.text);
}

void make_tile_rows(const CompiledRows& rows, TileCall& call, std::size_t argument_count,
                    std::span<const RowTarget> targets) {
  TileRowMaker maker(rows, call, targets);
  if (rows.lists.empty()) {
    maker.make_for_records();
  } else {
    maker.make_for_items(argument_count);
  }
}

bool has_kernels(const CompiledRows& rows) noexcept {
  const auto has_kernel = [](const auto& named) { return named.second.kernel != nullptr; };
  return std::ranges::all_of(rows.lists, has_kernel) && std::ranges::all_of(rows.outputs, has_kernel) &&
         (!rows.where || rows.where->kernel != nullptr);
}

}  // namespace cellflow::detail
