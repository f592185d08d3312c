#include "workflow/json.hpp"

#include <simdjson.h>

#include "expression/operators.hpp"
#include "text.hpp"
#include "workflow/fields.hpp"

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
  if (error == simdjson::SUCCESS) error = parser.parse(text.data(), text.size()).get(document);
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

}  // namespace

Value parse_json(std::string_view text) { return to_value(parse(text)); }

void read_json_record(std::string_view text, const RecordLayout& layout, Value* values) {
  const element document = parse(text);
  if (!document.is_object()) throw Error("a record must be a JSON object, not " + cel::describe(to_value(document)));
  const simdjson::dom::object object = document.get_object().value_unsafe();
  for (const InputField& field : layout.fields) *values++ = read_field(object, field);
  if (layout.whole_record || !layout.record_keys.empty())
    *values = to_map(object, [&](std::string_view key) { return layout.keeps(key); });
}

}  // namespace cellflow::detail
