#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cellflow::detail {

struct CsvField {
  // Borrows, or else makes the text in `room`.
  std::string_view text(std::string& room) const;

  std::string_view raw;  // without the quotes around it
  bool quoted = false;
};

struct CsvRow {
  enum class State : std::uint8_t { whole, open_quote, text_after_quote };

  // Reads the row that `text` starts with. It ends at a line feed outside quotes, or with the text.
  void scan(std::string_view text, char separator);

  bool is_blank() const noexcept;

  State state = State::whole;
  std::size_t size = 0;  // of a whole row, without its line feed
  std::vector<CsvField> cells;

 private:
  void scan_cell(std::string_view text, std::size_t start, char separator);
};

// For a row that does not scan. If a cell of it has quotes inside and goes on past `second_line`, the size of the row
// without its line feed; 0 if its first line is all of it; and nothing if the text is too short to tell.
std::optional<std::size_t> end_of_broken_row(std::string_view text, std::size_t second_line, char separator) noexcept;

}  // namespace cellflow::detail
