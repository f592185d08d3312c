#include "runtime/records/csv_row.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "runtime/text/text_fields.hpp"
#include "state/encoding/byte_words.hpp"

namespace cellflow::detail {
namespace {

// Returns the offset of the quote that closes the one at `opening`, or npos. Doubled quotes are skipped.
std::size_t closing_quote(std::string_view text, std::size_t opening) noexcept {
  const char quote = text[opening];
  std::size_t at = text.find(quote, opening + 1);
  while (at != std::string_view::npos && at + 1 < text.size() && text[at + 1] == quote) at = text.find(quote, at + 2);
  return at;
}

// Sixteen bytes, which the compiler keeps in a vector register on any processor that has one.
using ByteVector [[gnu::vector_size(16)]] = char;

// Both functions return a bit for each byte that is `wanted`, the lowest for the first. The short text has at least
// eight bytes and fewer than 64.
std::uint64_t places_in_64(const char* bytes, char wanted) noexcept {
  std::uint64_t places = 0;
#pragma GCC unroll 4
  for (std::size_t at = 0; at < 64; at += sizeof(ByteVector)) {
    ByteVector piece;
    std::memcpy(&piece, bytes + at, sizeof piece);
    const auto equal = std::bit_cast<std::array<char, sizeof(ByteVector)>>(piece == wanted);
    places |= (packed(word_at(equal.data()) & high_bits) | (packed(word_at(equal.data() + 8) & high_bits) << 8U)) << at;
  }
  return places;
}

std::uint64_t places_in_short(std::string_view text, char wanted) noexcept {
  std::uint64_t places = 0;
  for (std::size_t at = 0; at < text.size(); at += sizeof(ByteWord))
    places |= packed(bytes_equal(word_in(text, at), wanted)) << at;
  return places;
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

enum class Look : std::uint8_t { anything, number, quoted, text };

// The field with the stray quote can look like anything, and so can an empty one.
Look look_of(std::string_view field, char quote) noexcept {
  field = trimmed(field);
  if (field.empty() || field.starts_with(quote) != field.ends_with(quote)) return Look::anything;
  if (field.starts_with(quote)) return Look::quoted;
  return field.find_first_not_of("0123456789+-.,:/") == std::string_view::npos ? Look::number : Look::text;
}

// Prose has commas too. So a line counts as a row only if it has numbers where the first row has, and no space after a
// separator where that row has none.
bool looks_like(const CsvRow& line, const CsvRow& first, char quote) noexcept {
  for (std::size_t i = 0; i < line.fields.size(); ++i) {
    const std::string_view own = line.fields[i].raw;
    const std::string_view model = first.fields[i].raw;
    if (i != 0 && own.starts_with(' ') && !model.starts_with(' ')) return false;
    const Look own_look = look_of(own, quote);
    const Look model_look = look_of(model, quote);
    if (own_look != model_look && own_look != Look::anything && model_look != Look::anything) return false;
  }
  return true;
}

}  // namespace

std::string_view CsvField::text(std::string& buffer) const {
  const auto needs_converting = [this](ByteWord word) { return bytes_equal(word, quote) | bytes_equal(word, '\r'); };
  if (!is_quoted() || !any_byte(raw, needs_converting)) return raw;
  buffer.clear();
  for (std::size_t at = 0; at < raw.size(); ++at) {
    // Skip the first byte of a doubled quote or of a CRLF.
    if (raw[at] == quote || raw.substr(at, 2) == "\r\n") ++at;
    buffer += raw[at];
  }
  return buffer;
}

// Scans the field that begins at `start`, and sets `size` to the offset of its end. Many TSV files do not use quoting,
// so with a tab separator, a field that has text after its closing quote on the same line is read as plain text.
void CsvRow::scan_field(std::string_view text, std::size_t start, CsvDialect dialect) {
  const char separator = dialect.separator;
  const auto ends_a_field = [&](std::size_t at) {
    return at >= text.size() || text[at] == separator || text[at] == '\n';
  };
  const auto is_padding = [&](std::size_t at) { return at < text.size() && text[at] == ' ' && separator != ' '; };
  std::size_t opening = start;
  while (is_padding(opening)) ++opening;
  if (opening < text.size() && dialect.is_quote(text[opening])) {
    const std::size_t closing = closing_quote(text, opening);
    const std::string_view inside = text.substr(opening + 1, closing - opening - 1);
    size = closing == std::string_view::npos ? text.size() : closing + 1;
    while (is_padding(size) || (size < text.size() && text[size] == '\r')) ++size;
    if (closing != std::string_view::npos && ends_a_field(size)) {
      fields.emplace_back() = {.raw = inside, .quote = dialect.quote};
      return;
    }
    if (closing == std::string_view::npos || separator != '\t' || inside.find('\n') != std::string_view::npos) {
      state = closing == std::string_view::npos ? State::open_quote : State::text_after_quote;
      return;
    }
  }
  size = end_of_plain_field(text, start, separator);
  fields.emplace_back().raw = {text.data() + start, size - start};
}

[[gnu::flatten]] void CsvRow::scan(std::string_view text, CsvDialect dialect) {
  fields.clear();
  state = State::whole;
  std::size_t start = 0;
  for (;;) {
    scan_field(text, start, dialect);
    if (state != State::whole) return;
    if (size == text.size() || text[size] == '\n') break;
    start = size + 1;
  }
  while (!fields.back().is_quoted() && fields.back().raw.ends_with('\r')) fields.back().raw.remove_suffix(1);
}

// A record without quotes is one line. Its separators are found 64 bytes at a time, with no branch for each byte.
void CsvRow::scan_record(std::string_view record, CsvDialect dialect) {
  const char separator = dialect.separator;
  if (record.size() < sizeof(ByteWord) || separator == '\0' || record.ends_with('\r') || dialect.has_quote(record)) {
    scan(record, dialect);
    return;
  }
  constexpr std::size_t stretch = 64;
  state = State::whole;
  size = record.size();
  // Rows mostly have as many fields as the last one, so the vector's size seldom changes.
  std::size_t count = 0;
  std::size_t start = 0;
  const auto add_field = [&](std::size_t end) {
    if (count == fields.size()) [[unlikely]]
      fields.emplace_back();
    fields[count] = {.raw = {record.data() + start, end - start}};
    ++count;
    start = end + 1;
  };
  for (std::size_t base = 0; base < record.size(); base += stretch) {
    // The last stretch is moved back to end with the record, so that all its bytes can be read.
    const std::size_t overhang =
        record.size() >= stretch ? base + stretch - std::min(base + stretch, record.size()) : 0;
    std::uint64_t separators = record.size() >= stretch
                                   ? places_in_64(record.data() + base - overhang, separator) >> overhang
                                   : places_in_short(record, separator);
    for (; separators != 0; separators &= separators - 1)
      add_field(base + static_cast<std::size_t>(std::countr_zero(separators)));
  }
  add_field(record.size());
  fields.resize(count);
}

std::optional<std::size_t> end_of_broken_row(std::string_view text, std::size_t second_line,
                                             CsvDialect dialect) noexcept {
  const char quote = dialect.quote;
  if (std::ranges::count(text.substr(0, second_line), quote) % 2 == 0) return 0;
  const auto is_delimiter = [&](char c) { return c == dialect.separator || c == '\n' || c == '\r'; };
  for (std::size_t at = text.find(quote, second_line); at != std::string_view::npos; at = text.find(quote, at + 1)) {
    const bool closes = at + 1 == text.size() || is_delimiter(text[at + 1]);
    // A quote at the start of a field belongs to another row.
    if (is_delimiter(text[text.find_last_not_of(' ', at - 1)]) && !closes) return 0;
    if (closes) {
      const std::size_t end = text.find('\n', at);
      return end != std::string_view::npos ? std::optional(end) : std::nullopt;
    }
    if (text[at + 1] == quote) ++at;  // skip a doubled quote
  }
  return std::nullopt;
}

bool could_be_several_rows(std::string_view record, CsvDialect dialect, std::size_t width) {
  if (width < 2) return false;
  const CsvDialect unquoted{.separator = dialect.separator, .quote = CsvDialect::no_quote};
  CsvRow first;
  first.scan(record, unquoted);
  if (first.fields.size() != width) return false;
  CsvRow line;
  for (std::size_t start = first.size + 1; start < record.size(); start += line.size + 1) {
    line.scan(record.substr(start), unquoted);
    if (line.is_blank()) continue;
    if (line.fields.size() != width) return false;
    if (dialect.separator != '\t' && !looks_like(line, first, dialect.quote)) return false;
  }
  return true;
}

// A row with a single quoted, empty field is not blank: that is how a file with one column writes an empty value.
bool CsvRow::is_blank() const noexcept {
  return state == State::whole && (fields.size() != 1 || !fields[0].is_quoted()) &&
         std::ranges::all_of(fields, [](const CsvField& field) { return trimmed(field.raw).empty(); });
}

}  // namespace cellflow::detail
