// For speed, this file writes the common scalars itself, exactly as JsonWriter would. JsonWriter writes the rest.
#include "runtime/batch/json_output.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "runtime/expression/operators.hpp"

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

// Writes an ASCII string that needs no escapes, and returns the end of the text. Returns null for any other string.
char* put_plain_string(char* out, std::string_view text) noexcept {
  *out++ = '"';
  for (const char letter : text) {
    if (static_cast<signed char>(letter) < ' ' || letter == '"' || letter == '\\') return nullptr;
    *out++ = letter;
  }
  *out++ = '"';
  return out;
}

// The text of one JSON line. Each thread reuses one buffer for all its records.
class JsonLineBuffer {
 public:
  void clear() noexcept { size_ = 0; }
  std::string_view text() const noexcept { return {buffer_.data(), size_}; }

  void append(std::string_view text) {
    std::ranges::copy(text, room_for(text.size()));
    size_ += text.size();
  }

  void append_json(const Value& value) {
    if (const char* end = put_common_scalar(value)) {
      size_ = static_cast<std::size_t>(end - buffer_.data());
      return;
    }
    other_.clear();
    JsonWriter::exact(other_).value(value);
    append(other_);
  }

 private:
  char* room_for(std::size_t bytes) {
    if (size_ + bytes > buffer_.size()) buffer_.resize(2 * (size_ + bytes));
    return buffer_.data() + size_;
  }

  // Returns the end of the text that it wrote, or null if the value needs JsonWriter.
  char* put_common_scalar(const Value& value) {
    if (cel::is_string(value)) {
      const std::string_view text = value.as_string();
      return put_plain_string(room_for(text.size() + 2), text);
    }
    char* out = room_for(2 * longest_number);
    if (cel::is_int(value)) return std::to_chars(out, out + longest_number, read<std::int64_t>(value)).ptr;
    if (cel::is_bool(value)) return read<bool>(value) ? std::copy_n("true", 4, out) : std::copy_n("false", 5, out);
    return cel::is_double(value) ? put_short_double(out, read<double>(value)) : nullptr;
  }

  std::string buffer_;  // only grows
  std::size_t size_ = 0;
  std::string other_;  // what JsonWriter has written for the latest value
};

}  // namespace

std::unique_ptr<const Function> json_line_of(NamedTerms outputs) {
  // Replace each name by all the text that comes before its value: {"first": or ,"later":
  char before = '{';
  for (auto& [name, term] : outputs) {
    name = before + Value(name).to_json() + ':';
    before = ',';
  }
  return function_of([outputs = std::move(outputs)](cel::Scope& scope) {
    static thread_local JsonLineBuffer own_line;
    JsonLineBuffer& line = own_line;
    line.clear();
    for (const auto& [key, term] : outputs) {
      line.append(key);
      Value room;
      const Value& value = term->evaluate(scope, room);
      try {
        line.append_json(value);
      } catch (const Error& error) {
        throw Error("the output " + key.substr(1) + ' ' + error.what());
      }
    }
    line.append(outputs.empty() ? "{}" : "}");
    return Value(line.text());
  });
}

}  // namespace cellflow::detail
