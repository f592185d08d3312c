#include "runtime/cli/layout.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "runtime/text/characters.hpp"
#include "runtime/text/encoding.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {

std::string printable(std::string_view text, std::size_t bytes) {
  const std::string valid = valid_utf8(utf8_prefix(text, bytes));
  std::string shown;
  for (std::size_t at = 0; at < valid.size(); ++at) {
    const auto code = static_cast<unsigned char>(valid[at]);
    if (code == 0xC2 && static_cast<unsigned char>(valid[at + 1]) < 0xA0) {  // a control character beyond ASCII
      shown += '?';
      ++at;
    } else if (code == '\n') {
      shown += "\\n";
    } else {
      shown += code < ' ' || code == 0x7F ? '?' : valid[at];
    }
  }
  return text.size() > bytes ? shown + "..." : shown;
}

std::string count_text(std::uint64_t count) {
  std::string text = std::to_string(count);
  std::size_t at = text.size();
  while (at > 3) {
    at -= 3;
    text.insert(at, 1, ',');
  }
  return text;
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return count_text(count) + ' ' + std::string(noun) + (count == 1 ? "" : "s");
}

std::string fixed_text(double number, int decimals) {
  std::array<char, 400> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number, std::chars_format::fixed, decimals).ptr};
}

std::string duration_text(std::int64_t ns) {
  constexpr std::array<std::pair<double, const char*>, 5> units{
      {{3.6e12, " h"}, {6e10, " min"}, {1e9, " s"}, {1e6, " ms"}, {1e3, " us"}}};
  for (const auto& [size, unit] : units) {
    const double number = static_cast<double>(ns) / size;
    if (number < 1) continue;
    // The number is shown with three significant digits.
    if (number < 9.995) return fixed_text(number, 2) + unit;
    if (number < 99.95) return fixed_text(number, 1) + unit;
    return fixed_text(number, 0) + unit;
  }
  return std::to_string(ns) + " ns";
}

std::string table(std::string_view alignments, const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths(alignments.size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths.at(i) = std::max(widths.at(i), cel::count_characters(row[i]));
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - cel::count_characters(row[i]), ' ');
      text += (alignments[i] == '>' ? padding + row[i] : row[i] + padding) + "  ";
    }
    text.resize(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace cellflow::detail
