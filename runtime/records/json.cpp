#include "runtime/records/json.hpp"

#include <simdjson.h>

#include "runtime/expression/operators.hpp"
#include "runtime/records/record_layout.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

using simdjson::dom::element;
using simdjson::dom::element_type;

// It stays valid until this thread's next call.
element parse(std::string_view text) {
  static thread_local simdjson::dom::parser parser;
  element document;
  simdjson::error_code error =
      parser.max_depth() == deepest_json + 1 ? simdjson::SUCCESS : parser.allocate(4096, deepest_json + 1);
  // The parser reads past the end. Left to itself, it would allocate a padded copy of each text.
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

// Parsers disagree on which of two counts, so neither does.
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
  if (!field.used && (field.type == Type::any || (field.type == Type::list && found->is_array()) ||
                      (field.type == Type::map && found->is_object())))
    return {};
  const Value value = to_value(*found);
  return field.from_data(&value);
}

// Whether the JSON is a scalar of the field's own type.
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

// One pass finds the usual fields: those that are there once, as they are spelled, and need no converting. It returns a
// bit for each. It looks at the first 64.
std::uint64_t read_usual_fields(simdjson::dom::object object, const std::vector<InputField>& fields, Value* values) {
  const std::size_t count = std::min<std::size_t>(fields.size(), 64);
  std::uint64_t seen = 0;
  std::uint64_t usual = 0;
  for (const auto [key, json] : object) {
    for (std::size_t i = 0; i < count; ++i) {
      const std::string& column = fields[i].column;
      if (column.size() != key.size() || !std::equal(key.begin(), key.end(), column.begin(), std::equal_to())) continue;
      const std::uint64_t bit = std::uint64_t{1} << i;
      usual = (seen & bit) == 0 && read_scalar(json, fields[i].type, values[i]) ? usual | bit : usual & ~bit;
      seen |= bit;
    }
  }
  return usual;
}

}  // namespace

Value parse_json(std::string_view text) { return to_value(parse(text)); }

void read_json_record(std::string_view text, const RecordLayout& layout, Value* values) {
  const element document = parse(text);
  if (!document.is_object()) throw Error("a record must be a JSON object, not " + cel::describe(to_value(document)));
  const simdjson::dom::object object = document.get_object().value_unsafe();
  std::uint64_t usual = read_usual_fields(object, layout.fields, values);
  for (const InputField& field : layout.fields) {
    if ((usual & 1U) == 0) *values = read_field(object, field);
    usual >>= 1U;
    ++values;
  }
  if (layout.whole_record || !layout.record_keys.empty())
    *values = to_map(object, [&](std::string_view key) { return layout.keeps(key); });
}

}  // namespace cellflow::detail
