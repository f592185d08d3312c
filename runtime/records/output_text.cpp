// For speed, this file writes the common values itself, exactly as JsonWriter would. JsonWriter writes the rest.
#include "runtime/records/output_text.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <bit>
#include <cellflow/value.hpp>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <span>

#include "runtime/graph/tile_data.hpp"
#include "runtime/text/encoding.hpp"
#include "state/encoding/byte_words.hpp"
#include "state/encoding/short_text.hpp"

namespace cellflow::detail {
namespace {

constexpr std::size_t longest_number = 32;

constexpr std::uint64_t eight_digits_limit = 100'000'000;

// Returns the eight digits of a number below eight_digits_limit, as the bytes 0 to 9. Each step halves every group of
// digits, and divides by a multiplication and a shift.
ByteWord eight_digits(std::uint64_t number) noexcept {
  const ByteWord fours = (number / 10'000) | ((number % 10'000) << 32U);
  const ByteWord first_twos = ((fours * 10'486) >> 20U) & 0x0000'007F'0000'007FU;
  const ByteWord twos = first_twos | ((fours - (first_twos * 100)) << 16U);
  const ByteWord tens = ((twos * 103) >> 10U) & 0x000F'000F'000F'000FU;
  return tens | ((twos - (tens * 10)) << 8U);
}

// The functions that put a number return the end of its text, and may overwrite eight more bytes.
char* put_integer(char* out, std::int64_t number) noexcept {
  if (static_cast<std::uint64_t>(number) >= eight_digits_limit)
    return std::to_chars(out, out + longest_number, number).ptr;
  const ByteWord digits = eight_digits(static_cast<std::uint64_t>(number));
  const auto leading_zeros = static_cast<std::size_t>(std::countr_zero(digits | (ByteWord{1} << 56U))) / 8;
  put_word(out, (digits | (low_bits * '0')) >> (8 * leading_zeros));
  return out + (sizeof digits - leading_zeros);
}

// Writes a double that has at most nine digits before the point and six after it. Returns null for any other double,
// and for one below 0.0001. Two different decimals of at most 15 digits never parse to the same double, so a decimal
// that parses back to `number` is its shortest spelling.
char* put_short_double(char* out, double number) noexcept {
  constexpr std::int64_t scale = 1'000'000;
  if (const double size = std::abs(number); std::isnan(size) || size < 1e-4 || size >= 1e9) return nullptr;
  const auto millionths = static_cast<std::int64_t>((std::abs(number) * scale) + 0.25);
  if (static_cast<double>(millionths) / scale != std::abs(number)) return nullptr;
  if (number < 0) *out++ = '-';
  out = put_integer(out, millionths / scale);
  *out++ = '.';
  const ByteWord fraction = eight_digits(static_cast<std::uint64_t>(millionths % scale) * 100);
  put_word(out, fraction | (low_bits * '0'));
  const auto trailing_zeros = static_cast<std::size_t>(std::countl_zero(fraction | 1U)) / 8;
  return out + (sizeof fraction - trailing_zeros);
}

// Returns null for a double that JsonWriter must write.
char* put_double(char* out, double number) noexcept {
  if (char* const end = put_short_double(out, number)) return end;
  if (number == 0) return put_text_at(out, std::signbit(number) ? "-0.0" : "0.0");
  if (std::isnan(number) || std::abs(number) < 1e-4 || std::abs(number) >= 1e15) return nullptr;
  char* const end = std::to_chars(out, out + longest_number, number, std::chars_format::fixed).ptr;
  return number == static_cast<double>(static_cast<std::int64_t>(number)) ? put_text_at(end, ".0") : end;
}

// Writes a bool or a number, as both formats spell it. Returns null for anything else.
[[gnu::always_inline]] inline char* put_scalar(char* out, const Datum& value) noexcept {
  if (value.kind == Datum::Kind::integer) return put_integer(out, value.integer());
  if (value.kind == Datum::Kind::real) return put_double(out, value.real());
  if (value.kind != Datum::Kind::boolean) return nullptr;
  put_word(out, value.boolean() ? word_at("true    ") : word_at("false   "));
  return out + (value.boolean() ? 4 : 5);
}

ByteWord json_escapes(ByteWord word) noexcept {
  return bytes_below(word, ' ') | bytes_equal(word, '"') | bytes_equal(word, '\\');
}

ByteWord csv_specials(ByteWord word, char separator) noexcept {
  return bytes_equal(word, separator) | bytes_equal(word, '"') | bytes_equal(word, '\n') | bytes_equal(word, '\r');
}

bool is_deeper_than(const Value& value, std::size_t depth) {
  const auto is_too_deep = [&](const Value& item) { return depth == 0 || is_deeper_than(item, depth - 1); };
  if (value.kind() == Value::Kind::list) return std::ranges::any_of(value.as_list(), is_too_deep);
  return value.kind() == Value::Kind::map && std::ranges::any_of(value.as_map(), is_too_deep, &Map::Entry::second);
}

std::string time_text(const Datum& time) {
  return time.kind == Datum::Kind::timestamp ? text_of(timestamp_in(time)) : text_of(TimeSpan{time.integer()});
}

bool starts_a_formula(std::string_view text) noexcept {
  const char first = text.empty() ? ' ' : text[0];
  return first == '=' || first == '+' || first == '-' || first == '@' || first == '\t' || first == '\r';
}

// A spreadsheet takes such a text for a number, whichever its decimal mark.
bool is_signed_number(std::string_view text) {
  static const RE2 number(R"([-+][.,]?\d[\d.,]*([eE][-+]?\d+)?)");
  return RE2::FullMatch({text.data(), text.size()}, number);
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
  depth_ = 0;
  guarded_cells_ = 0;
}

void OutputText::append_through_writer(const Value& value) {
  // JsonWriter limits the depth, but does not know of the lists and maps around this value.
  if (depth_ != 0 && is_deeper_than(value, deepest_datum)) throw TileOverBudget();
  scratch_.clear();
  JsonWriter::exact(scratch_).value(value);
  append(scratch_);
}

void OutputText::append_string(std::string_view text) {
  if (!any_byte(text, json_escapes) && is_utf8(text)) {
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
  ++depth_;
  if (depth_ == deepest_datum) throw TileOverBudget();
  append(is_map ? '{' : '[');
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (size_ > limit_) throw TileOverBudget();
    const std::string_view between = is_map && i % 2 == 1 ? ":" : ",";
    append_json(i == 0 ? "" : between, parts[i]);
  }
  append(is_map ? '}' : ']');
  --depth_;
}

[[gnu::flatten]] void OutputText::append_json(std::string_view before, const Datum& value) {
  const bool is_text = value.kind == Datum::Kind::text;
  char* out = put_text_at(room_for(before.size() + (is_text ? value.size : 0) + (2 * longest_number)), before);
  if (is_text && !any_byte(value.text(), [](ByteWord word) { return json_escapes(word) | (word & high_bits); })) {
    *out = '"';
    out = put_text_at(out + 1, value.text());
    *out = '"';
    end_at(out + 1);
  } else if (const char* const end = put_scalar(out, value)) {
    end_at(end);
  } else {
    end_at(out);
    append_other_json(value);
  }
}

[[gnu::noinline]] void OutputText::append_other_json(const Datum& value) {
  switch (value.kind) {
    case Datum::Kind::real: append_through_writer(value.real()); return;
    case Datum::Kind::timestamp:
    case Datum::Kind::time_span: append_string(time_text(value)); return;
    case Datum::Kind::text: append_string(value.text()); return;
    case Datum::Kind::optional: append_json("", without_optionals(value)); return;
    case Datum::Kind::list:
    case Datum::Kind::map: append_container(value); return;
    case Datum::Kind::value: append_through_writer(value.value()); return;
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

[[gnu::noinline]] void OutputText::append_other_csv(const Datum& given, std::size_t fields, const CsvStyle& style) {
  Datum value = without_optionals(given);
  const bool is_time = value.kind == Datum::Kind::timestamp || value.kind == Datum::Kind::time_span;
  const std::string time = is_time ? time_text(value) : std::string();
  if (is_time) value = Datum::of_text(time);
  const std::size_t start = size_;
  if (value.kind == Datum::Kind::text) {
    if (!is_utf8(value.text())) append_string(value.text());  // This throws the Error that says so.
    if (!style.raw && starts_a_formula(value.text()) && !is_signed_number(value.text())) {
      append('\'');
      ++guarded_cells_;
    }
    append(value.text());
  } else if (value.kind != Datum::Kind::null) {
    append_json("", value);
  }
  quote_if_needed(start, style.separator);
  // An empty field is quoted if it is the only one, because the row would otherwise be read as a blank line.
  if (fields == 1 && size_ == start) append("\"\"");
}

[[gnu::flatten]] void OutputText::append_csv(const Datum& value, std::size_t position, std::size_t fields,
                                             const CsvStyle& style) {
  const bool is_text = value.kind == Datum::Kind::text && value.size != 0;
  const char separator = style.separator;
  char* out = room_for((is_text ? value.size : 0) + (2 * longest_number));
  *out = separator;
  if (position != 0) ++out;
  const auto needs_care = [&](ByteWord word) {
    return bytes_below(word, ' ') | bytes_equal(word, separator) | bytes_equal(word, '"') | (word & high_bits);
  };
  if (is_text && !starts_a_formula(value.text()) && !any_byte(value.text(), needs_care)) {
    end_at(put_text_at(out, value.text()));
  } else if (const char* const end = put_scalar(out, value)) {
    end_at(end);
  } else {
    end_at(out);
    append_other_csv(value, fields, style);
  }
}

}  // namespace cellflow::detail
