#include "runtime/text/json.hpp"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <cellflow/error.hpp>
#include <string>

#include "runtime/text/json_document.hpp"
#include "runtime/text/json_tokens.hpp"
#include "runtime/text/text_fields.hpp"

namespace cellflow::detail {

using simdjson::dom::element;
using simdjson::dom::element_type;

simdjson::error_code try_to_parse(std::string_view text, element& document) {
  static thread_local simdjson::dom::parser parser;
  simdjson::error_code error = simdjson::SUCCESS;
  if (parser.max_depth() != deepest_json + 1) error = parser.allocate(4096, deepest_json + 1);
  // simdjson reads past the end of its input, so it would allocate a padded copy of each text. Copying a short text
  // into this buffer avoids that allocation.
  static thread_local std::array<char, 4096 + simdjson::SIMDJSON_PADDING> padded;
  const bool fits = text.size() + simdjson::SIMDJSON_PADDING <= padded.size();
  if (fits) text.copy(padded.data(), text.size());
  if (error != simdjson::SUCCESS) return error;
  return parser.parse(fits ? padded.data() : text.data(), text.size(), !fits).get(document);
}

element parse_document(std::string_view text) {
  element document;
  const simdjson::error_code error = try_to_parse(text, document);
  if (error == simdjson::SUCCESS) return document;
  if (error == simdjson::DEPTH_ERROR)
    throw Error("the JSON is nested more than " + std::to_string(deepest_json) + " deep");
  std::string fault = error == simdjson::UTF8_ERROR ? "" : first_bad_token(text);
  // If a text is cut short after a good token, simdjson 4 may blame that token, depending on the bytes that follow it.
  constexpr std::array errors_of_structure{simdjson::TAPE_ERROR, simdjson::NUMBER_ERROR, simdjson::T_ATOM_ERROR,
                                           simdjson::F_ATOM_ERROR, simdjson::N_ATOM_ERROR};
  if (fault.empty() && std::ranges::count(errors_of_structure, error) != 0)
    fault = "a comma, colon, quote or bracket is missing or out of place";
  throw Error("malformed JSON: " + (fault.empty() ? simdjson::error_message(error) : fault));
}

void refuse_repeated_key(std::string_view key) { throw Error("the JSON has the key " + shown(key) + " twice"); }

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

Value parse_json(std::string_view text) { return to_value(parse_document(text)); }

}  // namespace cellflow::detail
