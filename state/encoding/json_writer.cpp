#include <algorithm>
#include <array>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "state/encoding/text.hpp"

namespace cellflow::detail {

void JsonWriter::string(std::string_view text) {
  constexpr std::string_view hex = "0123456789abcdef";
  out_ += '"';
  while (!text.empty() && !full()) {
    constexpr std::size_t longest_run = 256;
    const std::string_view ahead = text.substr(0, longest_run);
    const auto is_plain = [](unsigned char code) { return code >= 0x20 && code < 0x80 && code != '"' && code != '\\'; };
    const auto run = static_cast<std::size_t>(std::ranges::find_if_not(ahead, is_plain) - ahead.begin());
    if (run != 0) {
      out_ += text.substr(0, run);
      text.remove_prefix(run);
      continue;
    }
    const char first = text.front();
    const auto code = static_cast<unsigned char>(first);
    const std::size_t size = code < 0x80 ? 1 : utf8_sequence_size(text);
    if (size == 0) {
      if (exact_) throw TypeError("a string that is not UTF-8 cannot be written as JSON");
      out_ += "\xEF\xBF\xBD";
    } else if (first == '"' || first == '\\') {
      out_ += {'\\', first};
    } else if (first == '\n') {
      out_ += "\\n";
    } else if (code < 0x20) {
      out_ += {'\\', 'u', '0', '0', hex[code >> 4U], hex[code & 0xFU]};
    } else {
      out_ += text.substr(0, size);
    }
    text.remove_prefix(size == 0 ? 1 : size);
  }
  out_ += '"';
}

void JsonWriter::stand_in(std::string_view text) {
  if (exact_) throw TypeError(std::string(text) + " cannot be written as JSON");
  string(text);
}

// Writes the fewest digits that parse back to the same number. Only very small or very large numbers get an exponent.
void JsonWriter::real(double number) {
  if (std::isnan(number)) {
    stand_in("NaN");
    return;
  }
  if (std::isinf(number)) {
    stand_in(number > 0 ? "Infinity" : "-Infinity");
    return;
  }
  const bool plain = number == 0 || (std::abs(number) >= 1e-4 && std::abs(number) < 1e16);
  std::array<char, 32> digits{};
  const std::size_t start = out_.size();
  const std::chars_format format = plain ? std::chars_format::fixed : std::chars_format::scientific;
  char* const end = std::to_chars(digits.begin(), digits.end(), number, format).ptr;
  out_.append(digits.data(), end);
  if (out_.find_first_of(".e", start) == std::string::npos) out_ += ".0";
}

void JsonWriter::value(const Value& value) {
  const auto each = [this](const Value& item) { this->value(item); };
  switch (ValueAccess::tag(value)) {
    case Tag::null: out_ += "null"; return;
    case Tag::boolean: out_ += read<bool>(value) ? "true" : "false"; return;
    case Tag::integer: append_number(out_, read<std::int64_t>(value)); return;
    case Tag::big_unsigned: append_number(out_, read<std::uint64_t>(value)); return;
    case Tag::real: real(read<double>(value)); return;
    case Tag::short_string:
    case Tag::string: string(value.as_string()); return;
    case Tag::list: array(value.as_list(), each); return;
    case Tag::map: object(value.as_map(), each); return;
    case Tag::object: break;
  }
  const Box& box = *ValueAccess::box(value);
  if (box.type()->print == nullptr) {
    stand_in('<' + type_name(*box.type()->info) + '>');
    return;
  }
  box.type()->print(box.object(), *this);
}

}  // namespace cellflow::detail
