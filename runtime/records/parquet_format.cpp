#include "runtime/records/parquet_format.hpp"

#include <cellflow/error.hpp>
#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "runtime/records/unpacking.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

// A record is one packed value for each column that has been read.
class ParquetFormat final : public RecordFormat {
 public:
  ParquetFormat(Value description, const RecordLayout& layout)
      : description_(std::move(description)), names_(keys_of(description_.as_map())), fields_(layout.fields) {
    std::vector<std::string> ignored_notes;  // The file's reader gives them.
    columns_ = layout.match_columns(names_, "", ignored_notes);
    record_columns_ = layout.kept_columns(names_);
    for (std::size_t i = 0; i < fields_.size(); ++i) {
      const std::string_view type = has_column(i) ? description_.at(names_[columns_[i]]).as_string() : "";
      // Whatever format the input has for text, a column of dates comes as ISO 8601.
      if (type.starts_with("date") || type.starts_with("timestamp")) fields_[i].format.clear();
      is_decimal_.push_back(type.starts_with("decimal"));
    }
  }

  std::optional<Cut> cut(std::string_view text, bool /*last*/) override {
    const std::string_view row = PackedReader(text).row();
    return Cut{.size = sizeof(std::uint32_t) + row.size(), .lines = 1, .record = row};
  }

  void read(std::string_view record, Value* values) const override {
    const List cells = cells_of(record);
    for (std::size_t i = 0; i < fields_.size(); ++i) {
      const Value* const cell = has_column(i) ? &cells[columns_[i]] : nullptr;
      const bool is_long_decimal = cell != nullptr && is_decimal_[i] && cell->kind() == Value::Kind::string;
      values[i] =
          is_long_decimal ? fields_[i].from_text(cell->as_string(), DecimalMark::point) : fields_[i].from_data(cell);
    }
    Map map;
    for (const std::size_t column : record_columns_) map.set(names_[column], cells[column]);
    values[fields_.size()] = std::move(map);
  }

  [[gnu::flatten]] void read_tile(TileCall& call) const override {
    const std::span<Datum> cells = call.memory->datums(names_.size());
    for (const TileRow row : call.rows) {
      const InputRecord& record = record_in_row(call, row);
      const RowCells values{.first = call.outputs + row, .stride = call.output_stride};
      if (record.problem != nullptr || !read_row(record.text, cells, values, *call.memory))
        values[0] = Datum::unknown();
    }
  }

  Value whole(std::string_view record) const override {
    const List cells = cells_of(record);
    Map map;
    for (std::size_t column = 0; column < names_.size(); ++column) map.set(names_[column], cells[column]);
    return map;
  }

  std::string context(bool /*decoded*/) const override { return description_.to_json(); }
  Value description() const override { return description_; }

 private:
  bool has_column(std::size_t field) const noexcept { return columns_[field] != std::string_view::npos; }

  List cells_of(std::string_view record) const {
    PackedReader reader(record);
    List cells(names_.size());
    for (Value& cell : cells) cell = take_value(reader);
    return cells;
  }

  // Returns false if the row must run by itself.
  bool read_row(std::string_view record, std::span<Datum> cells, RowCells values, TileMemory& memory) const {
    PackedReader reader(record);
    for (Datum& cell : cells) cell = take_datum(reader, memory);
    for (std::size_t i = 0; i < fields_.size(); ++i) {
      const Datum* const cell = has_column(i) ? &cells[columns_[i]] : nullptr;
      if (cell != nullptr && cell->kind == Datum::Kind::text && is_decimal_[i]) {
        values[i] = fields_[i].from_text(cell->text(), DecimalMark::point, memory);
      } else {
        values[i] = cell != nullptr && fields_[i].has_its_type(*cell) ? *cell : fields_[i].from_data(cell, memory);
      }
      if (values[i].is_mark()) return false;
    }
    const std::span<Datum> parts = memory.datums(2 * record_columns_.size());
    for (std::size_t i = 0; i < record_columns_.size(); ++i) {
      parts[2 * i] = Datum::of_text(names_[record_columns_[i]]);
      parts[(2 * i) + 1] = cells[record_columns_[i]];
    }
    values[fields_.size()] = Datum::pointing_at(Datum::Kind::map, parts.data(), record_columns_.size());
    return true;
  }

  const Value description_;
  const std::vector<std::string> names_;
  std::vector<InputField> fields_;
  std::vector<bool> is_decimal_;             // of each field; a decimal that no double can hold comes as text
  std::vector<std::size_t> columns_;         // the column of each field, or npos
  std::vector<std::size_t> record_columns_;  // the columns that the workflow's `record` variable holds
};

}  // namespace

std::unique_ptr<RecordFormat> make_parquet_format(const Value& description, const RecordLayout& layout) {
  return std::make_unique<ParquetFormat>(description, layout);
}

}  // namespace cellflow::detail
