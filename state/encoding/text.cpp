#include "state/encoding/text.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace cellflow::detail {
namespace {

bool is_continuation(char byte) noexcept { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  for (const char letter : from) {
    std::size_t diagonal = row[0];
    ++row[0];
    for (std::size_t i = 1; i <= to.size(); ++i) {
      const std::size_t best = std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter == to[i - 1] ? 0 : 1)});
      diagonal = row[i];
      row[i] = best;
    }
  }
  return row.back();
}

}  // namespace

constexpr std::string_view hexadecimal_digits = "0123456789abcdef";

std::string in_hexadecimal(std::uint64_t number) {
  std::string digits(16, '0');
  for (auto digit = digits.rbegin(); number != 0; ++digit) {
    *digit = hexadecimal_digits[number & 0xFU];
    number >>= 4U;
  }
  return digits;
}

std::string in_hexadecimal(std::string_view bytes) {
  std::string digits;
  digits.reserve(2 * bytes.size());
  for (const char byte : bytes) {
    digits += hexadecimal_digits[static_cast<unsigned char>(byte) >> 4U];
    digits += hexadecimal_digits[static_cast<unsigned char>(byte) & 0xFU];
  }
  return digits;
}

std::string in_quotes(std::string_view name) { return '"' + std::string(name) + '"'; }

std::string_view utf8_prefix(std::string_view text, std::size_t size) noexcept {
  if (text.size() <= size) return text;
  while (size > 0 && is_continuation(text[size])) --size;
  return text.substr(0, size);
}

std::size_t utf8_sequence_size(std::string_view text) noexcept {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x80) return 1;
  if (first < 0xC2 || first > 0xF4) return 0;
  const std::size_t size = 2U + (first >= 0xE0 ? 1U : 0U) + (first >= 0xF0 ? 1U : 0U);
  if (text.size() < size || !std::ranges::all_of(text.substr(1, size - 1), is_continuation)) return 0;
  const auto second = static_cast<unsigned char>(text[1]);
  const bool overlong = (first == 0xE0 && second < 0xA0) || (first == 0xF0 && second < 0x90);
  const bool no_character = (first == 0xED && second > 0x9F) || (first == 0xF4 && second > 0x8F);
  return overlong || no_character ? 0 : size;
}

std::optional<std::string> json_if_longer(const Value& value, std::size_t longest) {
  std::string text;
  JsonWriter json(text, longest);
  json.value(value);
  return json.full() ? std::optional(std::string(utf8_prefix(text, longest))) : std::nullopt;
}

std::string short_json(const Value& value) {
  constexpr std::size_t longest = 200;
  const std::optional<std::string> start = json_if_longer(value, longest);
  return start ? *start + "..." : value.to_json();
}

std::string suggestion(std::string_view name, const std::vector<std::string>& names) {
  // The time of the search grows with the square of the name's length.
  if (name.size() > 200) return "";
  const std::string* nearest = nullptr;
  std::size_t nearest_distance = std::min<std::size_t>(3, name.size() / 2) + 1;
  for (const std::string& candidate : names) {
    if (std::max(name.size(), candidate.size()) - std::min(name.size(), candidate.size()) >= nearest_distance) continue;
    if (const std::size_t distance = edit_distance(name, candidate); distance < nearest_distance) {
      nearest = &candidate;
      nearest_distance = distance;
    }
  }
  return nearest == nullptr ? "" : "; did you mean " + in_quotes(*nearest) + "?";
}

std::string advice(std::string_view name, const std::vector<std::string>& choices) {
  constexpr std::size_t most = 20;
  constexpr std::size_t longest = 60;
  std::string text = suggestion(name, choices);
  if (!text.empty()) return text;
  if (choices.empty()) return "; there are none";
  for (std::size_t i = 0; i < std::min(most, choices.size()); ++i) {
    text += i == 0 ? "; choose from " : ", ";
    text += utf8_prefix(choices[i], longest);
    if (choices[i].size() > longest) text += "...";
  }
  return choices.size() > most ? text + ", ..." : text;
}

std::vector<std::string> keys_of(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

bool is_below_one(std::string_view number) noexcept {
  const std::string_view digits = number.substr(0, number.find_first_of("eE"));
  const std::string_view exponent = number.substr(digits.size());
  const auto point = static_cast<std::int64_t>(std::min(digits.size(), digits.find('.')));
  const auto first_digit = static_cast<std::int64_t>(digits.find_first_of("123456789"));
  std::int64_t power = 0;
  for (const char letter : exponent) {
    if (letter >= '0' && letter <= '9') power = std::min<std::int64_t>((power * 10) + (letter - '0'), INT32_MAX);
  }
  if (exponent.find('-') != std::string_view::npos) power = -power;
  return point - first_digit - (first_digit < point ? 1 : 0) + power < 0;
}

}  // namespace cellflow::detail
