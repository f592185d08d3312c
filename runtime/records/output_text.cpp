// For speed, this file writes the common values itself, exactly as JsonWriter would. JsonWriter writes the rest.
#include "runtime/records/output_text.hpp"

#include <cellflow/value.hpp>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <span>

#include "runtime/graph/tile_memory.hpp"
#include "runtime/records/byte_words.hpp"
#include "runtime/records/encoding.hpp"

namespace cellflow::detail {
namespace {

constexpr std::size_t longest_number = 32;

// Writes a double that has at most nine digits before the point and six after it, and returns the end of the text.
// Returns null for any other double, and for one below 0.0001. Two different decimals of at most 15 digits never parse
// to the same double, so a decimal that parses back to `number` is its shortest spelling.
char* put_short_double(char* out, double number) noexcept {
  constexpr std::int64_t scale = 1'000'000;
  if (const double size = std::abs(number); std::isnan(size) || size < 1e-4 || size >= 1e9) return nullptr;
  const auto millionths = static_cast<std::int64_t>((std::abs(number) * scale) + 0.25);
  if (static_cast<double>(millionths) / scale != std::abs(number)) return nullptr;
  if (number < 0) *out++ = '-';
  out = std::to_chars(out, out + longest_number, millionths / scale).ptr;
  *out++ = '.';
  auto rest = static_cast<std::uint32_t>(millionths % scale);
  do {
    *out++ = static_cast<char>('0' + (rest / 100'000));
    rest = rest % 100'000 * 10;
  } while (rest != 0);
  return out;
}

ByteWord json_escapes(ByteWord word) noexcept {
  return bytes_below(word, ' ') | bytes_equal(word, '"') | bytes_equal(word, '\\');
}

ByteWord csv_specials(ByteWord word, char separator) noexcept {
  return bytes_equal(word, separator) | bytes_equal(word, '"') | bytes_equal(word, '\n') | bytes_equal(word, '\r');
}

bool starts_a_formula(std::string_view text) noexcept {
  const char first = text.empty() ? ' ' : text[0];
  return first == '=' || first == '+' || first == '-' || first == '@' || first == '\t' || first == '\r';
}

}  // namespace

// One very large record must not make its thread hold that much memory for good.
void OutputText::reset(std::size_t limit) noexcept {
  constexpr std::size_t most_kept_bytes = std::size_t{8} << 20U;
  if (buffer_.size() + scratch_.capacity() > most_kept_bytes) {
    std::string().swap(buffer_);
    std::string().swap(scratch_);
  }
  size_ = 0;
  limit_ = limit;
}

void OutputText::append_through_writer(const Value& value) {
  scratch_.clear();
  JsonWriter::exact(scratch_).value(value);
  append(scratch_);
}

void OutputText::append_real(double number) {
  char* const start = room_for(2 * longest_number);
  if (const char* const end = put_short_double(start, number)) {
    end_at(end);
  } else if (std::abs(number) >= 1e-4 && std::abs(number) < 1e15 && number != std::trunc(number)) {
    end_at(std::to_chars(start, start + longest_number, number, std::chars_format::fixed).ptr);
  } else if (number == 0) {
    append(std::signbit(number) ? "-0.0" : "0.0");
  } else {
    append_through_writer(number);
  }
}

void OutputText::append_string(std::string_view text) {
  const bool is_plain_ascii = !any_byte(text, [](ByteWord word) { return json_escapes(word) | (word & high_bits); });
  if (is_plain_ascii || (!any_byte(text, json_escapes) && is_utf8(text))) {
    append('"');
    append(text);
    append('"');
    return;
  }
  scratch_.clear();
  JsonWriter::exact(scratch_).string(text);
  append(scratch_);
}

// Lists can share their items, so their text may be far larger than their Datums.
void OutputText::append_container(const Datum& container) {
  const bool is_map = container.kind == Datum::Kind::map;
  const std::span<const Datum> parts = is_map ? container.keys_and_values() : container.items();
  append(is_map ? '{' : '[');
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (size_ > limit_) throw TileOverBudget();
    if (i != 0) append(is_map && i % 2 == 1 ? ':' : ',');
    append_json(parts[i]);
  }
  append(is_map ? '}' : ']');
}

void OutputText::append_json(const Datum& value) {
  switch (value.kind) {
    case Datum::Kind::boolean: value.boolean() ? append("true") : append("false"); return;
    case Datum::Kind::real: append_real(value.real()); return;
    case Datum::Kind::text: append_string(value.text()); return;
    case Datum::Kind::list:
    case Datum::Kind::map: append_container(value); return;
    case Datum::Kind::value: append_through_writer(value.value()); return;
    case Datum::Kind::integer: {
      char* const start = room_for(longest_number);
      end_at(std::to_chars(start, start + longest_number, value.integer()).ptr);
      return;
    }
    default: append("null");
  }
}

// Puts the text from `start` on in quotes, if it has a character that needs them.
void OutputText::quote_if_needed(std::size_t start, char separator) {
  if (!any_byte(text().substr(start), [&](ByteWord word) { return csv_specials(word, separator); })) return;
  scratch_ = text().substr(start);
  size_ = start;
  char* out = room_for((2 * scratch_.size()) + 2);
  *out++ = '"';
  for (const char byte : scratch_) {
    *out++ = byte;
    if (byte == '"') *out++ = '"';
  }
  *out++ = '"';
  end_at(out);
}

void OutputText::append_csv_string(std::string_view text, const CsvStyle& style) {
  const std::size_t start = size_;
  if (!style.raw && starts_a_formula(text)) append('\'');
  append(text);
  if (!any_byte(text, [&](ByteWord word) { return csv_specials(word, style.separator) | (word & high_bits); })) return;
  if (!is_utf8(text)) append_string(text);  // This throws the Error that says so.
  quote_if_needed(start, style.separator);
}

void OutputText::append_csv(const Datum& value, std::size_t position, std::size_t fields, const CsvStyle& style) {
  if (position != 0) append(style.separator);
  const std::size_t start = size_;
  if (value.kind == Datum::Kind::text) {
    append_csv_string(value.text(), style);
  } else if (value.kind != Datum::Kind::null) {
    append_json(value);
    if (value.kind > Datum::Kind::text) quote_if_needed(start, style.separator);
  }
  // An empty field is quoted if it is the only one, because the row would otherwise be read as a blank line.
  if (fields == 1 && size_ == start) append("\"\"");
}

}  // namespace cellflow::detail
