// A workflow's declared inputs, and how a record's data becomes their values. Types come from the declaration, and are
// never guessed.
#pragma once

#include <array>
#include <cellflow/value.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/records/text_fields.hpp"

namespace cellflow::detail {

struct InputField {
  enum class Type : std::uint8_t { string, integer, real, boolean, date, list, map, any };

  static constexpr std::array<const char*, 8> type_names{"string", "int",  "double", "bool",
                                                         "date",   "list", "map",    "any"};

  // Both throw Error, naming the field. `found` is null if the record has no such key.
  Value from_data(const Value* found) const;
  Value from_cell(std::string_view cell, DecimalMark mark) const;

  // The same without defaults, or the field's name.
  Value typed(const Value& value) const;
  Value parsed(std::string_view text, DecimalMark mark) const;

  std::string name{};
  std::string column{};
  Type type = Type::any;
  std::optional<Value> default_value{};
  std::string format{};
  bool takes_iso = false;  // beside its format, since the date may have been read before
  bool used = true;
};

// Whether two names differ at most in letter case and in spaces at their ends.
bool is_same_name(std::string_view first, std::string_view second) noexcept;

// What a workflow takes from a record: a value for each field, and then `record`.
struct RecordLayout {
  std::size_t size() const noexcept { return fields.size() + 1; }

  // Whether `record` must have this key.
  bool keeps(std::string_view key) const noexcept;

  // `record` is a map. Throws Error.
  void read(const Value& record, Value* values) const;

  std::vector<InputField> fields{};
  bool whole_record = false;
  std::vector<std::string> record_keys{};  // those that are read as `record.key`
};

}  // namespace cellflow::detail
