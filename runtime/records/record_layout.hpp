// A workflow's declared inputs, and how a record's data becomes their values. Types come from the declaration, and are
// never guessed.
#pragma once

#include <array>
#include <cellflow/detail/tile.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/graph/tile_memory.hpp"
#include "runtime/text/text_fields.hpp"

namespace cellflow::detail {

// One row of a tile, in a run of columns.
struct RowCells {
  Datum& operator[](std::size_t column) const noexcept { return first[column * stride]; }

  Datum* first;
  std::size_t stride;
};

// One declared input of a workflow, and the column or key that it is read from.
struct InputField {
  enum class Type : std::uint8_t { string, integer, real, boolean, date, list, map, any };

  static constexpr std::array<const char*, 8> type_names{"string", "int",  "double", "bool",
                                                         "date",   "list", "map",    "any"};

  // These functions convert a parsed value, or the text of a CSV field, to the input's type. They apply the default,
  // and throw an Error that names the field. `found` is null if the record has no such key.
  Value from_data(const Value* found) const;
  Value from_text(std::string_view text, DecimalMark mark) const;

  // The same for a tile. They give unknown where the others throw. The result may point into the argument.
  Datum from_data(const Datum* found, TileMemory& memory) const;
  Datum from_text(std::string_view text, DecimalMark mark, TileMemory& memory) const;

  // Whether from_data() would return the Datum as it is.
  bool has_its_type(const Datum& datum) const noexcept {
    using Kind = Datum::Kind;
    // The order is that of Type. A date always needs a check, and so has no kind.
    constexpr std::array kinds{Kind::text,    Kind::integer, Kind::real, Kind::boolean,
                               Kind::unknown, Kind::list,    Kind::map};
    return type == Type::any || datum.kind == kinds[static_cast<std::size_t>(type)];
  }

  // These functions do the conversion alone. They apply no default, and their errors do not name the field.
  Value typed(const Value& value) const;
  Value parsed(std::string_view text, DecimalMark mark) const;

  std::string name{};
  std::string column{};
  Type type = Type::any;
  std::optional<Value> default_value{};
  std::string format{};       // a date's strptime() format, or empty
  bool takes_iso = false;     // accept ISO 8601 as well as `format`, because the date may have been converted already
  bool may_be_empty = false;  // whether an empty or null value gives null where there is no default
  bool used = true;           // whether the workflow reads this input

  // If the workflow reads the input only as `name.key`, these are the keys. Otherwise there are none.
  std::vector<std::string> used_keys{};
};

// Returns whether two names differ at most in letter case and in spaces at their ends.
bool is_same_name(std::string_view first, std::string_view second) noexcept;

// Returns a text that is equal for two names exactly if is_same_name() is true for them.
std::u32string folded_name(std::string_view name);

// The values that a workflow takes from a record: one for each field, followed by one for its `record` variable.
struct RecordLayout {
  std::size_t size() const noexcept { return fields.size() + 1; }

  // Returns whether the `record` variable must include this key.
  bool keeps(std::string_view key) const noexcept;

  // Returns the position among `names` of each field's column, or npos where the field takes its default. An exact
  // match is preferred to one that ignores case and spaces. Throws Error, which ends with `header_advice` if a column
  // is missing.
  std::vector<std::size_t> match_columns(const std::vector<std::string>& names, const std::string& header_advice,
                                         std::vector<std::string>& notes) const;

  // Returns the positions of the columns that `record` holds. Throws Error.
  std::vector<std::size_t> kept_columns(const std::vector<std::string>& names) const;

  // Writes size() values from `record`, which must be a map. Throws Error.
  void read(const Value& record, Value* values) const;

  // The same for a row of a tile. Returns false if the row must run by itself.
  bool read(const Datum& record, RowCells values, TileMemory& memory) const;

  std::vector<InputField> fields{};
  bool whole_record = false;               // whether the workflow uses `record` as a whole
  std::vector<std::string> record_keys{};  // the keys that the workflow reads as `record.key`
  std::vector<std::string> needed_keys{};  // those of them that a header must have
  std::vector<std::string> nulls{};        // the texts that count as an empty field in CSV
};

}  // namespace cellflow::detail
