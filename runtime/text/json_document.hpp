// The part of json.cpp that shows simdjson's types, for code that takes only some of a document's values.
#pragma once

#include <simdjson.h>

#include <cellflow/value.hpp>
#include <cstddef>
#include <string>
#include <string_view>

namespace cellflow::detail {

// Validates the whole text. The result stays valid until this thread parses other JSON. Throws Error.
simdjson::dom::element parse_document(std::string_view text);

// The same, but it returns the error.
simdjson::error_code try_to_parse(std::string_view text, simdjson::dom::element& document);

// JSON parsers disagree about which value of a repeated key counts, so a repeated key is an error.
[[noreturn]] void refuse_repeated_key(std::string_view key);

Value to_value(simdjson::dom::element json);

// Converts the entries whose key `keeps` accepts.
template <class Keeps>
Value to_map(simdjson::dom::object object, Keeps keeps) {
  Map map;
  for (const auto [key, value] : object) {
    if (!keeps(key)) continue;
    const std::size_t before = map.size();
    map.set(std::string(key), to_value(value));
    if (map.size() == before) refuse_repeated_key(key);
  }
  return map;
}

}  // namespace cellflow::detail
