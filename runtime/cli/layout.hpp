// Formats text for people at a terminal.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cellflow::detail {

// Returns `text` on one line and without control characters, so that text from a record cannot control the terminal. A
// text longer than `bytes` is cut, and ends in "...".
std::string printable(std::string_view text, std::size_t bytes = 2000);

std::string count_text(std::uint64_t count);                      // 1,234
std::string counted(std::uint64_t count, std::string_view noun);  // 1 run, 2 runs
std::string duration_text(std::int64_t ns);                       // 1.23 ms
std::string fixed_text(double number, int decimals);

// Lays out rows in columns. `alignments` has one character for each column: `<` for left and `>` for right.
std::string table(std::string_view alignments, const std::vector<std::vector<std::string>>& rows);

}  // namespace cellflow::detail
