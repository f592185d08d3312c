#include "runtime/calls/secrets.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <cctype>
#include <cellflow/error.hpp>
#include <functional>
#include <iomanip>
#include <sstream>

#include "runtime/expression/operators.hpp"
#include "runtime/records/text_fields.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

constexpr const char* placeholder_key = "secret";

// Returns a regular expression for the ways in which a server or program may write one byte.
std::string spellings_of(unsigned char byte) {
  std::ostringstream digits;
  digits << std::hex << std::setfill('0') << std::setw(2) << static_cast<int>(byte);
  const std::string hex = digits.str();
  if (std::isalnum(byte) != 0) return "\\x" + hex;
  std::string escapes =
      "%(?:25)*" + hex + R"(|\\+u00)" + hex + R"(|\\+x)" + hex + "|&#x0*" + hex + ";|&#0*" + std::to_string(byte) + ';';
  if (byte == ' ') escapes += R"(|\+)";
  if (std::string_view("&<>\"'").find(static_cast<char>(byte)) != std::string_view::npos) escapes += "|&[a-z]{2,4};";
  return "(?:(?i:" + escapes + R"()|\\*\x)" + hex + ')';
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
  for (const char byte : text) pattern += spellings_of(static_cast<unsigned char>(byte));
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
