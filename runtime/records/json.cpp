#include "runtime/records/json.hpp"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <cellflow/error.hpp>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runtime/expression/operators.hpp"
#include "runtime/records/record_layout.hpp"
#include "runtime/records/text_fields.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

using simdjson::dom::element;
using simdjson::dom::element_type;

// The result stays valid until this thread calls the function again.
element parse(std::string_view text) {
  static thread_local simdjson::dom::parser parser;
  element document;
  simdjson::error_code error = simdjson::SUCCESS;
  if (parser.max_depth() != deepest_json + 1) error = parser.allocate(4096, deepest_json + 1);
  // simdjson reads past the end of its input, so it would allocate a padded copy of each text. Copying a short text
  // into this buffer avoids that allocation.
  static thread_local std::array<char, 4096 + simdjson::SIMDJSON_PADDING> padded;
  const bool fits = text.size() + simdjson::SIMDJSON_PADDING <= padded.size();
  if (fits) std::ranges::copy(text, padded.begin());
  if (error == simdjson::SUCCESS)
    error = parser.parse(fits ? padded.data() : text.data(), text.size(), !fits).get(document);
  switch (error) {
    case simdjson::SUCCESS: return document;
    case simdjson::DEPTH_ERROR: throw Error("the JSON is nested more than " + std::to_string(deepest_json) + " deep");
    case simdjson::NUMBER_ERROR: throw Error("malformed JSON: a number is misspelled, or does not fit in 64 bits");
    case simdjson::TAPE_ERROR:
      throw Error("malformed JSON: a comma, colon, quote or bracket is missing or out of place");
    default: throw Error(std::string("malformed JSON: ") + simdjson::error_message(error));
  }
}

// JSON parsers disagree about which value of a repeated key counts, so a repeated key is an error.
[[noreturn]] void refuse_duplicate(std::string_view key) {
  throw Error("the JSON has the key " + shown(key) + " twice");
}

Value to_value(element json);

template <class Keeps>
Value to_map(simdjson::dom::object object, Keeps keeps) {
  Map map;
  for (const auto [key, value] : object) {
    if (!keeps(key)) continue;
    const std::size_t before = map.size();
    map.set(std::string(key), to_value(value));
    if (map.size() == before) refuse_duplicate(key);
  }
  return map;
}

Value to_value(element json) {
  switch (json.type()) {
    case element_type::INT64: return json.get_int64().value_unsafe();
    case element_type::UINT64: return json.get_uint64().value_unsafe();
    case element_type::DOUBLE: return json.get_double().value_unsafe();
    case element_type::STRING: return json.get_string().value_unsafe();
    case element_type::BOOL: return json.get_bool().value_unsafe();
    case element_type::OBJECT:
      return to_map(json.get_object().value_unsafe(), [](std::string_view /*key*/) { return true; });
    case element_type::ARRAY: {
      const simdjson::dom::array array = json.get_array().value_unsafe();
      List list;
      list.reserve(array.size());
      for (const element item : array) list.push_back(to_value(item));
      return list;
    }
    default: return {};
  }
}

// Returns the value of the key that `matches` accepts, if there is one. Throws Error if there are two.
template <class Matches>
std::optional<element> find_once(simdjson::dom::object object, Matches matches) {
  std::optional<element> found;
  for (const auto [key, value] : object) {
    if (!matches(key)) continue;
    if (found) refuse_duplicate(key);
    found = value;
  }
  return found;
}

Value read_field(simdjson::dom::object object, const InputField& field) {
  using Type = InputField::Type;
  std::optional<element> found = find_once(object, [&](std::string_view key) { return key == field.column; });
  if (!found) found = find_once(object, [&](std::string_view key) { return is_same_name(key, field.column); });
  if (!found) return field.from_data(nullptr);
  // If the workflow never reads this input and its type is right, there is no need to build the value.
  if (!field.used && (field.type == Type::any || (field.type == Type::list && found->is_array()) ||
                      (field.type == Type::map && found->is_object())))
    return {};
  const Value value = to_value(*found);
  return field.from_data(&value);
}

// Reads a scalar of the given type into `value`. Returns false for any other JSON, and `value` is then meaningless.
bool read_scalar(element json, InputField::Type type, Value& value) {
  using Type = InputField::Type;
  switch (json.type()) {
    case element_type::INT64: {
      const std::int64_t number = json.get_int64().value_unsafe();
      value = type == Type::real ? Value(static_cast<double>(number)) : Value(number);
      return type == Type::integer || type == Type::real;
    }
    case element_type::DOUBLE: value = json.get_double().value_unsafe(); return type == Type::real;
    case element_type::BOOL: value = json.get_bool().value_unsafe(); return type == Type::boolean;
    case element_type::STRING:
      if (type == Type::string) value = json.get_string().value_unsafe();
      return type == Type::string;
    default: return false;
  }
}

// The fast path, which reads the simple fields in one pass over the object. A field is simple if its key appears once,
// is spelled exactly as declared, and holds a scalar that needs no conversion. Bit i of the result is set if field i
// was read. Only the first 64 fields are considered.
std::uint64_t read_simple_fields(simdjson::dom::object object, const std::vector<InputField>& fields, Value* values) {
  const std::size_t count = std::min<std::size_t>(fields.size(), 64);
  std::uint64_t seen = 0;
  std::uint64_t simple = 0;
  for (const auto [key, json] : object) {
    for (std::size_t i = 0; i < count; ++i) {
      const std::string& column = fields[i].column;
      if (column.size() != key.size() || !std::equal(key.begin(), key.end(), column.begin(), std::equal_to())) continue;
      const std::uint64_t bit = std::uint64_t{1} << i;
      const bool is_simple = (seen & bit) == 0 && read_scalar(json, fields[i].type, values[i]);
      simple = is_simple ? simple | bit : simple & ~bit;
      seen |= bit;
    }
  }
  return simple;
}

}  // namespace

Value parse_json(std::string_view text) { return to_value(parse(text)); }

void read_json_record(std::string_view text, const RecordLayout& layout, Value* values) {
  const element document = parse(text);
  if (!document.is_object()) throw Error("a record must be a JSON object, not " + cel::describe(to_value(document)));
  const simdjson::dom::object object = document.get_object().value_unsafe();
  std::uint64_t simple = read_simple_fields(object, layout.fields, values);
  for (const InputField& field : layout.fields) {
    if ((simple & 1U) == 0) *values = read_field(object, field);
    simple >>= 1U;
    ++values;
  }
  if (layout.whole_record || !layout.record_keys.empty())
    *values = to_map(object, [&](std::string_view key) { return layout.keeps(key); });
}

}  // namespace cellflow::detail
