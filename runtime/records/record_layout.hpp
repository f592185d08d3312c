// A workflow's declared inputs, and how a record's data becomes their values. Types come from the declaration, and are
// never guessed.
#pragma once

#include <array>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/records/text_fields.hpp"

namespace cellflow::detail {

// One declared input of a workflow, and the column or key that it is read from.
struct InputField {
  enum class Type : std::uint8_t { string, integer, real, boolean, date, list, map, any };

  static constexpr std::array<const char*, 8> type_names{"string", "int",  "double", "bool",
                                                         "date",   "list", "map",    "any"};

  // These functions convert a parsed value, or the text of a CSV field, to the input's type. They apply the default,
  // and throw an Error that names the field. `found` is null if the record has no such key.
  Value from_data(const Value* found) const;
  Value from_text(std::string_view text, DecimalMark mark) const;

  // These functions do the conversion alone. They apply no default, and their errors do not name the field.
  Value typed(const Value& value) const;
  Value parsed(std::string_view text, DecimalMark mark) const;

  std::string name{};
  std::string column{};
  Type type = Type::any;
  std::optional<Value> default_value{};
  std::string format{};    // a date's strptime() format, or empty
  bool takes_iso = false;  // accept ISO 8601 as well as `format`, because the date may have been converted already
  bool used = true;        // whether the workflow reads this input
};

// Returns whether two names differ at most in letter case and in spaces at their ends.
bool is_same_name(std::string_view first, std::string_view second) noexcept;

// The values that a workflow takes from a record: one for each field, followed by one for its `record` variable.
struct RecordLayout {
  std::size_t size() const noexcept { return fields.size() + 1; }

  // Returns whether the `record` variable must include this key.
  bool keeps(std::string_view key) const noexcept;

  // Writes size() values from `record`, which must be a map. Throws Error.
  void read(const Value& record, Value* values) const;

  std::vector<InputField> fields{};
  bool whole_record = false;               // whether the workflow uses `record` as a whole
  std::vector<std::string> record_keys{};  // the keys that the workflow reads as `record.key`
};

}  // namespace cellflow::detail
