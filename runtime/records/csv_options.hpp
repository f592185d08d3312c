#pragma once

#include <cctype>
#include <optional>
#include <string>
#include <vector>

#include "runtime/text/text_fields.hpp"

namespace cellflow::detail {

// What the user has said about a CSV input. Whatever is left unset is worked out from the text.
struct CsvOptions {
  std::optional<char> separator{};
  std::optional<char> quote{};  // CsvDialect::no_quote if quotes are ordinary text
  std::optional<DecimalMark> decimal_mark{};
  std::vector<std::string> nulls{};  // the texts that count as an empty field, beside those of the RecordLayout
};

inline constexpr const char* separator_rule =
    "must be tab, or one ASCII character that is no letter, digit, quote or line end";

// Returns nullopt if the text breaks that rule.
inline std::optional<char> separator_named(const std::string& text) {
  if (text == "tab" || text == "\\t") return '\t';
  const bool is_one_character = text.size() == 1 && static_cast<unsigned char>(text[0]) < 0x80;
  if (is_one_character && std::isalnum(text[0]) == 0 && text.find_first_of("\"'\r\n") == std::string::npos)
    return text[0];
  return std::nullopt;
}

}  // namespace cellflow::detail
