#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cellflow::detail {

// The two characters that give a CSV text its structure.
struct CsvDialect {
  static constexpr char no_quote = '\0';

  bool is_quote(char letter) const noexcept { return letter == quote && quote != no_quote; }
  bool has_quote(std::string_view text) const noexcept {
    return quote != no_quote && text.find(quote) != std::string_view::npos;
  }

  char separator = ',';
  char quote = '"';
};

// One field of a CSV row. It points into the text that was scanned.
struct CsvField {
  // Returns the field's content. The result is `raw` itself, unless a quoted field has doubled quotes or CRLF line ends
  // to convert. In that case the result is built in `buffer`.
  std::string_view text(std::string& buffer) const;

  bool is_quoted() const noexcept { return quote != CsvDialect::no_quote; }

  std::string_view raw;               // the field as written, without its enclosing quotes
  char quote = CsvDialect::no_quote;  // the quote that encloses it
};

// Splits one row of CSV text into fields.
struct CsvRow {
  enum class State : std::uint8_t {
    whole,             // the row is well formed
    open_quote,        // a quoted field is never closed
    text_after_quote,  // a closing quote is followed by something other than a separator or a line end
  };

  // Reads the row that `text` starts with. The row ends at a line feed outside quotes, or at the end of the text.
  void scan(std::string_view text, CsvDialect dialect);

  // The same for a record that has been cut already, which is quicker.
  void scan_record(std::string_view record, CsvDialect dialect);

  bool is_blank() const noexcept;

  State state = State::whole;
  std::size_t size = 0;  // the size of a well-formed row in bytes, without its line feed
  std::vector<CsvField> fields;

 private:
  void scan_field(std::string_view text, std::size_t start, CsvDialect dialect);
};

// Finds the end of a row that CsvRow::scan() found malformed. `second_line` is the offset of the line after the row's
// first line. The result is:
// - the size of the row without its line feed, if a field with quotes inside continues past the first line;
// - 0 if the row consists of its first line only;
// - nullopt if the text is too short to tell.
std::optional<std::size_t> end_of_broken_row(std::string_view text, std::size_t second_line,
                                             CsvDialect dialect) noexcept;

// `record` is a well-formed row with a quoted field of several lines. Returns whether it could as well be several rows
// of `width` fields, of which the first has a stray quote at the start of a field, and the last has one at the end.
bool could_be_several_rows(std::string_view record, CsvDialect dialect, std::size_t width);

}  // namespace cellflow::detail
