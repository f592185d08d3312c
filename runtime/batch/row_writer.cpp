#include "runtime/batch/row_writer.hpp"

#include <algorithm>
#include <cellflow/error.hpp>
#include <utility>

#include "runtime/expression/operators.hpp"
#include "runtime/records/packed_values.hpp"
#include "state/encoding/short_text.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

constexpr std::string_view array_item_start = ",\n";

}  // namespace

RowWriter::RowWriter(OutputFormat format, bool raw_csv, std::vector<std::string> outputs)
    : layout_(Layout::csv), style_{format == OutputFormat::tsv ? '\t' : ',', raw_csv}, outputs_(std::move(outputs)) {
  if (format == OutputFormat::jsonl) layout_ = Layout::json_lines;
  if (format == OutputFormat::json) layout_ = Layout::json_array;
  if (format == OutputFormat::parquet) layout_ = Layout::parquet;
  for (const std::string& name : outputs_) json_keys_.push_back(',' + Value(name).to_json() + ':');
}

RowWriter::RowWriter(const TotalsSpec& totals, std::vector<std::string> outputs)
    : layout_(Layout::totals), totals_(&totals), outputs_(std::move(outputs)) {}

bool RowWriter::is_output(std::string_view name) const noexcept {
  return std::ranges::any_of(outputs_, [&](const std::string& output) { return is_same_text(output, name); });
}

void RowWriter::keep_columns(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    record_positions_.set(name, record_columns_.size());
    record_columns_.push_back({.name = name, .is_written = !is_output(name)});
    if (record_columns_.back().is_written) ++kept_count_;
  }
}

std::vector<std::string> RowWriter::columns() const {
  std::vector<std::string> names;
  for (const RecordColumn& column : record_columns_) {
    if (column.is_written) names.push_back(column.name);
  }
  names.insert(names.end(), outputs_.begin(), outputs_.end());
  return names;
}

std::string RowWriter::header() const {
  if (layout_ != Layout::csv) return "";
  const std::vector<std::string> names = columns();
  OutputText text;
  for (std::size_t i = 0; i < names.size(); ++i) add_cell(text, i, Datum::of_text(names[i]));
  text.append('\n');
  return std::string(text.text());
}

std::size_t RowWriter::begin(OutputText& text) const {
  if (layout_ == Layout::json_array) text.append(array_item_start);
  if (layout_ == Layout::parquet) text.append("size");
  return text.size();
}

// Every entry of an object is written with a comma before it, and the first comma then becomes the brace.
void RowWriter::end(OutputText& text, std::size_t start) const {
  if (is_json()) {
    if (text.size() == start) text.append(',');
    *text.at(start) = '{';
    text.append('}');
  }
  if (layout_ == Layout::json_lines || layout_ == Layout::csv) text.append('\n');
  if (layout_ == Layout::parquet)
    put_raw(text.at(start - sizeof(std::uint32_t)), static_cast<std::uint32_t>(text.size() - start));
}

void RowWriter::end_record(OutputText& text) {
  for (std::size_t cells = text.take_guarded_cells(); cells != 0; --cells) text.append(guard_mark);
}

void RowWriter::add_cell(OutputText& text, std::size_t column, const Datum& value) const {
  if (layout_ == Layout::csv) {
    text.append_csv(value, column, kept_count_ + outputs_.size(), style_);
  } else {
    text.append_packed(value, /*for_parquet=*/layout_ == Layout::parquet);
  }
}

void RowWriter::add_fixed_columns(OutputText& text, const MapEntries& record) const {
  static thread_local std::vector<Datum> cells;
  cells.assign(record_columns_.size(), Datum());
  for (std::size_t i = 0; i < record.size(); ++i) {
    const std::string_view key = record.key(i);
    if (i < cells.size() && is_same_text(record_columns_[i].name, key)) {
      cells[i] = record.item(i);
    } else if (const Value* position = record_positions_.find(key)) {
      cells[position->as<std::size_t>()] = record.item(i);
    } else if (!is_output(key)) {
      throw Error(short_json(key) +
                  " is not among the columns that the input starts with; list the columns in \"keep\"");
    }
  }
  std::size_t column = 0;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (!record_columns_[i].is_written) continue;
    add_cell(text, column, cells[i]);
    ++column;
  }
}

void RowWriter::number_rows(std::span<char> rows, std::uint64_t record) {
  for (PackedReader reader({rows.data(), rows.size()}); !reader.rest().empty();)
    put_packed_bits(rows.data() + (reader.row().data() - rows.data()), PackedKind::integer, record);
}

void RowWriter::add_record(OutputText& text, const Datum& record) const {
  if (leaves_kept_columns_) {
    text.append_packed(Datum::of_int(INT64_MAX), /*for_parquet=*/true);  // It has room for any index.
    return;
  }
  const std::optional<MapEntries> entries = MapEntries::of(record);
  if (!entries) throw Error("it is not a map");
  if (has_fixed_columns()) {
    add_fixed_columns(text, *entries);
    return;
  }
  for (std::size_t i = 0; i < entries->size(); ++i) {
    if (is_output(entries->key(i))) continue;
    text.append_json(",", Datum::of_text(entries->key(i)));
    text.append_json(":", entries->item(i));
  }
}

[[gnu::noinline]] void RowWriter::check_fits_total(std::size_t output, const Datum& value) const {
  if (output < totals_->key_count) return;
  const Aggregate aggregate = totals_->aggregates[output - totals_->key_count];
  const Datum content = without_optionals(value);
  const bool is_container = ListItems::of(content) || MapEntries::of(content);
  const bool is_sum = aggregate == Aggregate::sum || aggregate == Aggregate::mean;
  const bool cannot_be_added = content.kind == Datum::Kind::text || content.kind == Datum::Kind::boolean ||
                               content.kind == Datum::Kind::timestamp;
  if (!is_sum && aggregate != Aggregate::min && aggregate != Aggregate::max) return;
  if (!is_container && !(is_sum && cannot_be_added)) return;
  TileMemory memory(SIZE_MAX);
  throw Error(std::string(aggregate_names.at(static_cast<std::size_t>(aggregate))) + "() needs " +
              (is_sum ? "a number or a duration" : "a value that has an order") + ", not " +
              cel::describe(value_of(content, memory)));
}

void RowWriter::add(OutputText& text, std::size_t output, const Datum& value) const {
  if (is_json()) {
    text.append_json(json_keys_[output], value);
    return;
  }
  if (totals_ != nullptr && value.kind != Datum::Kind::integer && value.kind != Datum::Kind::real)
    check_fits_total(output, value);
  add_cell(text, kept_count_ + output, value);
}

[[gnu::flatten]] void RowWriter::write(OutputText& text, const Column* record, std::span<const Column> outputs,
                                       std::size_t row) const {
  const std::size_t start = begin(text);
  if (record != nullptr) add_record(text, (*record)[row]);
  for (std::size_t i = 0; i < outputs.size(); ++i) add(text, i, outputs[i][row]);
  end(text, start);
}

void RowWriter::write(OutputText& text, const List& outputs) const {
  const std::size_t start = begin(text);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    try {
      add(text, i, plain_datum(outputs[i]));
    } catch (const Error& error) {
      throw Error("the output " + Value(outputs_[i]).to_json() + ": " + error.what());
    }
  }
  end(text, start);
}

std::string_view RowWriter::object_in_row(std::string_view row) noexcept {
  return row.starts_with(array_item_start) ? row.substr(array_item_start.size()) : row.substr(0, row.size() - 1);
}

void RowWriter::write_object(OutputText& text, std::string_view object) const {
  begin(text);
  text.append(object);
  if (layout_ == Layout::json_lines) text.append('\n');
}

}  // namespace cellflow::detail
