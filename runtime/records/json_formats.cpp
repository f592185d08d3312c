// Records are cut apart here, and not by simdjson's own streaming, which loses the records after a malformed one.
#include <algorithm>

#include "runtime/records/encoding.hpp"
#include "runtime/records/json.hpp"
#include "runtime/records/record.hpp"
#include "runtime/records/record_format.hpp"

namespace cellflow::detail {
namespace {

class JsonLines : public RecordFormat {
 public:
  explicit JsonLines(const RecordLayout& layout) noexcept : layout_(layout) {}

  std::optional<Cut> cut(std::string_view text, bool last) override {
    std::optional<Cut> line = cut_line(text, last);
    if (!line) return line;
    if (line->record.starts_with('{') && line->record.ends_with('}')) return line;
    if (line->record.starts_with(utf8_mark))
      line->record.remove_prefix(utf8_mark.size());  // of a file that was appended
    line->record = trimmed(line->record);
    return line;
  }

  void read(std::string_view record, Value* values) const final { read_json_record(record, layout_, values); }
  Value whole(std::string_view record) const final { return parse_json(record); }

 private:
  const RecordLayout& layout_;
};

class JsonValues final : public JsonLines {
 public:
  using JsonLines::JsonLines;

  std::optional<Cut> cut(std::string_view text, bool last) override {
    if (const char first = text[0];
        scanned_ == 0 &&
        std::string_view(in_array_ ? " \t\r\n,]" : " \t\r\n,[").find(first) != std::string_view::npos) {
      if (first == '[' || first == ']') in_array_ = !in_array_;
      return Cut{.size = 1, .lines = first == '\n' ? 1U : 0U};
    }
    if (!scan(text)) {
      // There is no telling where the next record starts.
      if (last) throw Error("the JSON ends inside a record; is the file cut short, or a quote or bracket missing?");
      if (text.size() > longest_record) throw Error("a record is longer than 16 MiB, or a quote or bracket is missing");
      return std::nullopt;
    }
    const std::string_view value = text.substr(0, std::exchange(scanned_, 0));
    return Cut{value.size(), static_cast<std::size_t>(std::ranges::count(value, '\n')), value};
  }

  void check_complete() const override {
    if (in_array_) throw Error("the JSON array is never closed; is the file cut short?");
  }

 private:
  // Whether it has come to the end of the value.
  bool scan(std::string_view text) {
    if (scanned_ == 0) after_string_ = misquoted_ = false;
    while (scanned_ < text.size()) {
      const char letter = text[scanned_];
      if (!in_string_ && depth_ == 0 && scanned_ != 0 && (letter == ',' || letter == ']' || letter == '\n'))
        return true;
      ++scanned_;
      watch_quotes(letter);
      if (in_string_) {
        in_string_ = letter != '\n' && (letter != '"' || escaped_);
        escaped_ = letter == '\\' && !escaped_;
      } else if (letter == '"') {
        in_string_ = true;
      } else if (letter == '{' || letter == '[') {
        ++depth_;
      } else if ((letter == '}' || letter == ']') && depth_ != 0) {
        if (--depth_ == 0) return true;
      }
    }
    return false;
  }

  // After a stray quote, strings and the rest change places until the line ends.
  void watch_quotes(char letter) {
    if (letter == '\n') after_string_ = misquoted_ = false;
    if (in_string_ && misquoted_ && letter == '{')
      throw Error("a string has a quote inside that is not escaped, which hides where the next record starts");
    if (!in_string_ && after_string_ && std::string_view(" \t\r,:]}").find(letter) == std::string_view::npos)
      misquoted_ = true;
    if (in_string_ || (letter != ' ' && letter != '\t')) after_string_ = in_string_;
  }

  bool in_array_ = false;
  std::size_t scanned_ = 0;
  std::size_t depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
  bool after_string_ = false;
  bool misquoted_ = false;
};

}  // namespace

std::optional<RecordFormat::Cut> cut_line(std::string_view text, bool last) noexcept {
  const std::size_t end = text.find('\n');
  if (end == std::string_view::npos && !last) return std::nullopt;
  std::string_view line = text.substr(0, end);
  while (line.ends_with('\r') || (last && line.ends_with('\x1A'))) line.remove_suffix(1);  // DOS ends a file with ^Z
  return end == std::string_view::npos ? RecordFormat::Cut{text.size(), 0, line} : RecordFormat::Cut{end + 1, 1, line};
}

std::unique_ptr<RecordFormat> make_json_lines(const RecordLayout& layout) {
  return std::make_unique<JsonLines>(layout);
}
std::unique_ptr<RecordFormat> make_json_values(const RecordLayout& layout) {
  return std::make_unique<JsonValues>(layout);
}

}  // namespace cellflow::detail
