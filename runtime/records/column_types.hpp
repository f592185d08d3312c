#pragma once

#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/records/file_version.hpp"
#include "runtime/records/packed_values.hpp"

namespace cellflow::detail {

// The type that fits all the values that a column of Parquet has been given. Whether some values fit one type does not
// depend on their order, so threads can each look at some, and merge what they find.
//
// A function that throws Error, because something does not fit, leaves the type partly changed.
class ColumnType {
 public:
  explicit ColumnType(std::string name) noexcept : name_(std::move(name)) {}

  // Makes the type of a column that is copied from a Parquet input, where its values have fitted already.
  static ColumnType copied(std::string name, std::string file);

  // Makes the type of a column that holds the number of a row, counted through all the files. The output has the given
  // columns of that row in its place.
  static ColumnType row_numbers(std::span<const VersionedFile> files, std::span<const std::string> columns);

  const std::string& name() const noexcept { return name_; }

  void merge(const ColumnType& other);

  // Appends the name and the type as the Parquet helper takes them.
  void describe(List& out) const;

 private:
  friend class RowTypes;

  enum class Kind : std::uint8_t { null, boolean, number, timestamp, text, list, map, copied, row_numbers };

  bool has_source() const noexcept { return kind_ >= Kind::copied; }

  // Takes one value from `reader`.
  void add(PackedReader& reader);

  void become(Kind kind);
  void note_range(bool is_fine, bool is_far);
  void add_other(const Packed& start, PackedReader& reader);
  ColumnType& part_named(std::string_view name, std::size_t likely_position);

  std::string name_;
  Kind kind_ = Kind::null;

  // A column holds either fine values, which are doubles or timestamps with nanoseconds, or far ones, which are ints
  // beyond 2^53 or timestamps beyond the years 1678 to 2261.
  bool has_fine_ = false;
  bool has_far_ = false;

  std::vector<ColumnType> parts_;  // the type of a list's items, or of each key of a map
  Value source_;  // the file of a copied column, or the lists that row_numbers() was given; otherwise null
};

// The types of all the columns.
class RowTypes {
 public:
  explicit RowTypes(std::vector<ColumnType> columns) noexcept : columns_(std::move(columns)) {}

  // `rows` holds whole rows. Throws an Error that names the column.
  void add(std::string_view rows);
  void merge(const RowTypes& other);

  const std::vector<ColumnType>& columns() const noexcept { return columns_; }

 private:
  std::vector<ColumnType> columns_;
};

}  // namespace cellflow::detail
