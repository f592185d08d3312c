#include "runtime/calls/secrets.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <cctype>
#include <cellflow/error.hpp>
#include <functional>
#include <iomanip>
#include <sstream>

#include "runtime/expression/operators.hpp"
#include "runtime/text/characters.hpp"
#include "runtime/text/text_fields.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

constexpr const char* placeholder_key = "secret";

std::string in_hex(std::uint32_t number, int digits) {
  std::ostringstream text;
  text << std::hex << std::setfill('0') << std::setw(digits) << number;
  return text.str();
}

// Returns a regular expression for the escapes of one character in JSON and HTML.
std::string escapes_of(std::uint32_t code) {
  constexpr std::uint32_t first_of_two_units = 0x10000;
  const std::uint32_t beyond = code - first_of_two_units;
  std::string escapes = code < first_of_two_units ? R"(\\+u)" + in_hex(code, 4)
                                                  : R"(\\+u)" + in_hex(0xD800 + (beyond >> 10U), 4) + R"(\\+u)" +
                                                        in_hex(0xDC00 + (beyond & 0x3FFU), 4);
  escapes += "|&#x0*" + in_hex(code, 1) + ";|&#0*" + std::to_string(code) + ';';
  if (code == ' ') escapes += R"(|\+)";
  if (code < ' ') escapes += R"(|\\+[btf])";
  if (code >= 0x80 || std::string_view("&<>\"'").find(static_cast<char>(code)) != std::string_view::npos)
    escapes += "|&[a-z]{2,7};";
  return escapes;
}

// Returns a regular expression for the ways in which a server or program may write one character. A server that takes
// UTF-8 for Latin-1, as many do in a header, escapes each of its bytes, and writes each as two.
std::string spellings_of(std::string_view character) {
  const auto first = static_cast<unsigned char>(character[0]);
  if (std::isalnum(first) != 0) return "\\x" + in_hex(first, 2);
  std::string by_bytes;
  for (const char letter : character) {
    const auto byte = static_cast<unsigned char>(letter);
    const std::string hex = in_hex(byte, 2);
    by_bytes += "(?:(?i:%(?:25)*" + hex + R"(|\\+x)" + hex + '|' + escapes_of(byte) + R"()|\\*\x)" + hex;
    if (byte >= 0x80) by_bytes += "|\\x" + in_hex(0xC0U | (byte >> 6U), 2) + "\\x" + in_hex(byte & 0xBFU, 2);
    by_bytes += ')';
  }
  if (character.size() == 1) return by_bytes;
  return "(?:" + by_bytes + "|(?i:" + escapes_of(cel::code_point_of(character)) + "))";
}

}  // namespace

Value Secrets::placeholder(const std::string& variable) { return Map{{placeholder_key, variable}}; }

// Messages are read and cut by lines, so each line of a secret is hidden by itself.
void Secrets::add(const std::string& name, const std::string& variable, const std::string& value) {
  if (!values_.emplace(variable, value).second) return;
  std::istringstream lines(value);
  for (std::string line; std::getline(lines, line);) add_pattern(name, trimmed(line.substr(0, line.find('\r'))));
  std::ranges::stable_sort(patterns_, std::greater<>(), &Pattern::length);
}

void Secrets::add_pattern(const std::string& name, std::string_view text) {
  if (text.empty()) return;
  std::string pattern;
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t size = std::max<std::size_t>(utf8_sequence_size(rest), 1);
    pattern += spellings_of(rest.substr(0, size));
    rest.remove_prefix(size);
  }
  RE2::Options options(RE2::Latin1);
  options.set_log_errors(false);
  options.set_max_mem(std::int64_t{64} << 20U);
  auto expression = std::make_shared<const RE2>(pattern, options);
  if (!expression->ok()) throw Error("the secret " + in_quotes(name) + " is too long");
  patterns_.push_back(
      {.expression = std::move(expression), .replacement = "[secret " + name + ']', .length = text.size()});
}

std::string Secrets::reveal(const Value& text) const {
  if (cel::is_string(text)) return std::string(text.as_string());
  std::string whole;
  for (const Value& part : text.as_list()) {
    if (cel::is_string(part)) {
      whole += part.as_string();
    } else {
      whole += values_.at(std::string(part.at(placeholder_key).as_string()));
    }
  }
  return whole;
}

bool Secrets::hide(std::string& text, std::size_t shortest) const {
  bool found = false;
  for (const Pattern& pattern : patterns_) {
    if (pattern.length < shortest) break;
    if (RE2::GlobalReplace(&text, *pattern.expression, pattern.replacement) != 0) found = true;
  }
  return found;
}

bool Secrets::hide_in_answer(std::string& text) const { return hide(text, shortest_hidden_in_answers); }

std::string Secrets::hidden_in_message(std::string text) const {
  hide(text, 1);
  return text;
}

}  // namespace cellflow::detail
