// The two JSON record formats. They find the boundaries between records themselves, because simdjson's streaming
// interface loses the records that follow a malformed one.
#include <algorithm>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

#include "runtime/records/json_record.hpp"
#include "runtime/records/record.hpp"
#include "runtime/records/record_format.hpp"
#include "runtime/text/encoding.hpp"
#include "runtime/text/json.hpp"
#include "runtime/text/text_fields.hpp"

namespace cellflow::detail {
namespace {

// JSON Lines: each line is one record.
class JsonLines : public RecordFormat {
 public:
  explicit JsonLines(const RecordLayout& layout) : reader_(layout) {}

  [[gnu::flatten]] std::optional<Cut> cut(std::string_view text, bool last) override {
    std::optional<Cut> line = cut_line(text, last);
    if (!line) return line;
    if (line->record.starts_with('{') && line->record.ends_with('}')) return line;
    // Concatenating files can leave a byte-order mark at the start of any line.
    if (line->record.starts_with(utf8_mark)) line->record.remove_prefix(utf8_mark.size());
    line->record = trimmed(line->record);
    return line;
  }

  void read(std::string_view record, Value* values) const final { reader_.read(record, values); }

  void read_tile(TileCall& call) const final { reader_.read_tile(call); }
  Value whole(std::string_view record) const final { return parse_json(record); }

 private:
  JsonRecordReader reader_;
};

// Records that are the items of an array, or objects that span several lines. The end of a record is found by counting
// the brackets outside strings.
class JsonValues final : public JsonLines {
 public:
  using JsonLines::JsonLines;

  std::optional<Cut> cut(std::string_view text, bool last) override {
    const char first = text[0];
    // Skip whitespace, commas and the enclosing array's brackets between records.
    if (scanned_ == 0 &&
        std::string_view(in_array_ ? " \t\r\n,]" : " \t\r\n,[").find(first) != std::string_view::npos) {
      if (first == '[' || first == ']') in_array_ = !in_array_;
      return Cut{.size = 1, .lines = first == '\n' ? 1U : 0U};
    }
    if (!scan(text)) {
      // These errors end the input, because the start of the next record cannot be found.
      if (last) throw Error("the JSON ends inside a record; is the file cut short, or a quote or bracket missing?");
      if (text.size() > longest_record) throw Error("a record is longer than 16 MiB, or a quote or bracket is missing");
      return std::nullopt;
    }
    const std::string_view value = text.substr(0, scanned_);
    scanned_ = 0;
    return Cut{
        .size = value.size(), .lines = static_cast<std::size_t>(std::ranges::count(value, '\n')), .record = value};
  }

  bool records_start_lines() const noexcept override { return false; }

  void check_complete() const override {
    if (in_array_) throw Error("the JSON array is never closed; is the file cut short?");
  }

 private:
  // Continues to scan the current record from scanned_. Returns whether it reached the record's end.
  bool scan(std::string_view text) {
    if (scanned_ == 0) reset_quote_check();
    while (scanned_ < text.size()) {
      const char c = text[scanned_];
      if (!in_string_ && depth_ == 0 && scanned_ != 0 && (c == ',' || c == ']' || c == '\n')) return true;
      ++scanned_;
      check_quotes(c);
      if (in_string_) {
        in_string_ = c != '\n' && (c != '"' || escaped_);
        escaped_ = c == '\\' && !escaped_;
      } else if (c == '"') {
        in_string_ = true;
      } else if (c == '{' || c == '[') {
        ++depth_;
      } else if ((c == '}' || c == ']') && depth_ != 0) {
        --depth_;
        if (depth_ == 0) return true;
      }
    }
    return false;
  }

  void reset_quote_check() noexcept {
    after_string_ = false;
    misquoted_ = false;
  }

  // After an unescaped quote inside a string, scan() mistakes strings for structure and structure for strings until
  // the line ends. This function throws Error if that could hide the opening brace of a record.
  void check_quotes(char c) {
    if (c == '\n') reset_quote_check();
    if (in_string_ && misquoted_ && c == '{')
      throw Error("a string has a quote inside that is not escaped, which hides where the next record starts");
    if (!in_string_ && after_string_ && std::string_view(" \t\r,:]}").find(c) == std::string_view::npos)
      misquoted_ = true;
    if (in_string_ || (c != ' ' && c != '\t')) after_string_ = in_string_;
  }

  bool in_array_ = false;
  std::size_t scanned_ = 0;  // bytes of the current record that scan() has seen
  std::size_t depth_ = 0;    // brackets that are open in the current record
  bool in_string_ = false;
  bool escaped_ = false;       // the previous byte was a backslash that starts an escape
  bool after_string_ = false;  // only spaces and tabs have followed the last string
  bool misquoted_ = false;     // a string on this line was followed by something that JSON does not allow there
};

}  // namespace

std::optional<RecordFormat::Cut> cut_line(std::string_view text, bool last) noexcept {
  const std::size_t end = text.find('\n');
  if (end == std::string_view::npos && !last) return std::nullopt;
  std::string_view line = text.substr(0, end);
  const bool ends_the_file = end == std::string_view::npos;  // DOS puts a ^Z there
  while (line.ends_with('\r') || (ends_the_file && line.ends_with('\x1A'))) line.remove_suffix(1);
  if (end == std::string_view::npos) return RecordFormat::Cut{.size = text.size(), .lines = 0, .record = line};
  return RecordFormat::Cut{.size = end + 1, .lines = 1, .record = line};
}

std::unique_ptr<RecordFormat> make_json_lines(const RecordLayout& layout) {
  return std::make_unique<JsonLines>(layout);
}
std::unique_ptr<RecordFormat> make_json_values(const RecordLayout& layout) {
  return std::make_unique<JsonValues>(layout);
}

}  // namespace cellflow::detail
