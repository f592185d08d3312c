#include "runtime/records/csv_row.hpp"

#include <algorithm>
#include <bit>

#include "runtime/records/byte_words.hpp"
#include "runtime/records/text_fields.hpp"

namespace cellflow::detail {
namespace {

// Returns the offset of the quote that closes the one at `opening`, or npos. Doubled quotes are skipped.
std::size_t closing_quote(std::string_view text, std::size_t opening) noexcept {
  std::size_t at = text.find('"', opening + 1);
  while (at != std::string_view::npos && at + 1 < text.size() && text[at + 1] == '"') at = text.find('"', at + 2);
  return at;
}

// Returns the offset of the first separator or line feed from `at` on, or the size of the text.
std::size_t end_of_plain_field(std::string_view text, std::size_t at, char separator) noexcept {
  for (; at + sizeof(ByteWord) <= text.size(); at += sizeof(ByteWord)) {
    const ByteWord word = word_at(text.data() + at);
    const ByteWord ends = bytes_equal(word, separator) | bytes_equal(word, '\n');
    if (ends != 0) return at + (static_cast<std::size_t>(std::countr_zero(ends)) / 8);
  }
  while (at < text.size() && text[at] != separator && text[at] != '\n') ++at;
  return at;
}

}  // namespace

std::string_view CsvField::text(std::string& buffer) const {
  if (!quoted || (raw.find('"') == std::string_view::npos && raw.find('\r') == std::string_view::npos)) return raw;
  buffer.clear();
  for (std::size_t at = 0; at < raw.size(); ++at) {
    // Skip the first byte of a doubled quote or of a CRLF.
    if (raw[at] == '"' || raw.substr(at, 2) == "\r\n") ++at;
    buffer += raw[at];
  }
  return buffer;
}

// Scans the field that begins at `start`, and sets `size` to the offset of its end. Many TSV files do not use quoting,
// so with a tab separator, a field that has text after its closing quote on the same line is read as plain text.
void CsvRow::scan_field(std::string_view text, std::size_t start, char separator) {
  const auto ends_a_field = [&](std::size_t at) {
    return at >= text.size() || text[at] == separator || text[at] == '\n';
  };
  const std::size_t opening = text.find_first_not_of(' ', start);
  if (opening != std::string_view::npos && text[opening] == '"') {
    const std::size_t closing = closing_quote(text, opening);
    const std::string_view inside = text.substr(opening + 1, closing - opening - 1);
    size = closing == std::string_view::npos ? text.size()
                                             : std::min(text.size(), text.find_first_not_of(" \r", closing + 1));
    if (closing != std::string_view::npos && ends_a_field(size)) {
      fields.push_back({.raw = inside, .quoted = true});
      return;
    }
    if (closing == std::string_view::npos || separator != '\t' || inside.find('\n') != std::string_view::npos) {
      state = closing == std::string_view::npos ? State::open_quote : State::text_after_quote;
      return;
    }
  }
  size = end_of_plain_field(text, start, separator);
  fields.push_back({.raw = text.substr(start, size - start)});
}

void CsvRow::scan(std::string_view text, char separator) {
  fields.clear();
  state = State::whole;
  std::size_t start = 0;
  for (;;) {
    scan_field(text, start, separator);
    if (state != State::whole) return;
    if (size == text.size() || text[size] == '\n') break;
    start = size + 1;
  }
  while (!fields.back().quoted && fields.back().raw.ends_with('\r')) fields.back().raw.remove_suffix(1);
}

// A record without quotes is one line. Its separators are found 64 bytes at a time, with no branch for each byte.
void CsvRow::scan_record(std::string_view record, char separator) {
  if (record.size() < sizeof(ByteWord) || separator == '\0' || record.ends_with('\r') ||
      record.find('"') != std::string_view::npos) {
    scan(record, separator);
    return;
  }
  constexpr std::size_t stretch = 64;
  fields.clear();
  state = State::whole;
  size = record.size();
  std::size_t start = 0;
  for (std::size_t base = 0; base < record.size(); base += stretch) {
    std::uint64_t separators = 0;
    for (std::size_t at = base; at < std::min(base + stretch, record.size()); at += sizeof(ByteWord))
      separators |= packed(bytes_equal(word_in(record, at), separator)) << (at - base);
    for (; separators != 0; separators &= separators - 1) {
      const std::size_t end = base + static_cast<std::size_t>(std::countr_zero(separators));
      fields.emplace_back().raw = {record.data() + start, end - start};
      start = end + 1;
    }
  }
  fields.emplace_back().raw = record.substr(start);
}

std::optional<std::size_t> end_of_broken_row(std::string_view text, std::size_t second_line, char separator) noexcept {
  if (std::ranges::count(text.substr(0, second_line), '"') % 2 == 0) return 0;
  const auto is_delimiter = [&](char c) { return c == separator || c == '\n' || c == '\r'; };
  for (std::size_t at = text.find('"', second_line); at != std::string_view::npos; at = text.find('"', at + 1)) {
    const bool closes = at + 1 == text.size() || is_delimiter(text[at + 1]);
    // A quote at the start of a field belongs to another row.
    if (is_delimiter(text[text.find_last_not_of(' ', at - 1)]) && !closes) return 0;
    if (closes && text.find('\n', at) != std::string_view::npos) return text.find('\n', at);
    if (!closes && text[at + 1] == '"') ++at;  // skip a doubled quote
  }
  return std::nullopt;
}

// A row with a single quoted, empty field is not blank: that is how a file with one column writes an empty value.
bool CsvRow::is_blank() const noexcept {
  return state == State::whole && (fields.size() != 1 || !fields[0].quoted) &&
         std::ranges::all_of(fields, [](const CsvField& field) { return trimmed(field.raw).empty(); });
}

}  // namespace cellflow::detail
