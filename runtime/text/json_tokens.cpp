#include "runtime/text/json_tokens.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <cstdint>
#include <system_error>

#include "runtime/text/characters.hpp"
#include "runtime/text/encoding.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

constexpr std::string_view json_spaces = " \t\r\n";
constexpr std::string_view json_punctuation = "{}[],:";

// Removes the next token from `rest` and returns it: a punctuation mark, a string, or a run of any other bytes. The
// result is empty at the end.
std::string_view take_token(std::string_view& rest) noexcept {
  rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(json_spaces)));
  std::size_t size = 1;
  if (rest.starts_with('"')) {
    while (size < rest.size() && rest[size] != '"') size += rest[size] == '\\' ? 2U : 1U;
    ++size;
  } else if (!rest.empty() && json_punctuation.find(rest[0]) == std::string_view::npos) {
    size = rest.find_first_of(" \t\r\n{}[],:\"");
  }
  const std::string_view token = rest.substr(0, size);
  rest.remove_prefix(token.size());
  return token;
}

bool matches(std::string_view text, const RE2& pattern) { return RE2::FullMatch({text.data(), text.size()}, pattern); }

template <class Number>
bool fits_in(std::string_view text) noexcept {
  Number number = 0;
  return number_from_chars(text, number).ec == std::errc();
}

bool is_long_integer(std::string_view token) {
  static const RE2 integer("-?[1-9][0-9]{18,}");
  return matches(token, integer) && !fits_in<std::int64_t>(token) && !fits_in<std::uint64_t>(token);
}

// The part of a token that is wrong, and why. Both are empty for a good token.
struct TokenFault {
  std::string_view part{};
  std::string_view reason{};
};

TokenFault string_fault(std::string_view token) {
  static const RE2 good_start(
      R"("(?:[^"\\\x00-\x1F]|\\["\\/bfnrt]|\\u(?i:[0-9a-cef][0-9a-f]{3}|d[0-7][0-9a-f]{2})|\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2}))*)",
      RE2::Latin1);
  static const RE2 surrogate(R"(\\u(?i:d[89a-f][0-9a-f]{2}))", RE2::Latin1);
  re2::StringPiece after(token.data(), token.size());
  RE2::Consume(&after, good_start);
  const std::string_view rest = token.substr(token.size() - after.size());
  if (rest == "\"") return {};
  if (rest.empty() || rest == "\\") return {token, "is a string that is never closed"};
  if (!rest.starts_with('\\')) return {rest.substr(0, 1), "must be written as an escape inside a string"};
  if (matches(rest.substr(0, 6), surrogate))
    return {rest.substr(0, 6), "is half of a character, as is left when a text is cut in the middle of an emoji"};
  return {utf8_prefix(rest, rest.starts_with("\\u") ? 6 : 2), "is not an escape; a backslash is written twice"};
}

TokenFault token_fault(std::string_view token) {
  static const RE2 number(R"(-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?)");
  static const RE2 not_finite("(?i)[-+]?(nan|inf|infinity)");
  if (token.starts_with('"')) return string_fault(token);
  if (json_punctuation.find(token[0]) != std::string_view::npos) return {};
  if (token == "true" || token == "false" || token == "null") return {};
  if (matches(token, not_finite)) return {token, "is not a number that JSON has; write null in its place"};
  if (token.starts_with('\'')) return {token, "has single quotes, and JSON has only double ones"};
  if (!matches(token, number)) return {token, "is neither a number, a string in double quotes, true, false nor null"};
  if (!fits_in<double>(token)) return {token, "is too large for a double"};
  if (is_long_integer(token))
    return {token, "does not fit in 64 bits; it is read only as an input that is declared as a double"};
  return {};
}

// A token is shown as it is written, so that it can be searched for.
std::string shown_token(std::string_view token) {
  constexpr std::size_t longest = 40;
  std::string text;
  for (const char byte : utf8_prefix(token, longest)) {
    const bool is_control = static_cast<unsigned char>(byte) < ' ';
    text += is_control ? Value(std::string(1, byte)).to_json() : std::string(1, byte);
  }
  return valid_utf8(text) + (token.size() > longest ? "..." : "");
}

}  // namespace

std::string first_bad_token(std::string_view json) {
  std::string_view rest = json;
  for (std::string_view token = take_token(rest); !token.empty(); token = take_token(rest)) {
    const auto [part, reason] = token_fault(token);
    if (reason.empty()) continue;
    const std::string_view before(json.begin(), part.begin());
    return shown_token(part) + ", at character " + std::to_string(cel::count_characters(before) + 1) + ", " +
           std::string(reason);
  }
  return "";
}

std::string with_long_integers_as_reals(std::string_view json,
                                        const std::function<bool(std::string_view key)>& is_real) {
  std::string result;
  std::string_view rest = json;
  std::string_view key;
  int depth = 0;
  while (!rest.empty()) {
    const std::string_view start = rest;
    const std::string_view token = take_token(rest);
    result += start.substr(0, start.size() - rest.size());
    if (token == "{" || token == "[") ++depth;
    if (token == "}" || token == "]") --depth;
    if (token.starts_with('"')) key = token;
    if (depth == 1 && is_long_integer(token) && is_real(key)) result += ".0";
  }
  return result;
}

}  // namespace cellflow::detail
