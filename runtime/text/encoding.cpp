#include "runtime/text/encoding.hpp"

#include <simdjson.h>

#include <bit>
#include <cellflow/error.hpp>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "state/encoding/byte_words.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {

bool is_utf8(std::string_view text) noexcept { return simdjson::validate_utf8(text.data(), text.size()); }

// A long text is read as four strands, which the processor works on side by side.
bool is_ascii(std::string_view text) noexcept {
  constexpr std::size_t step = 4 * sizeof(ByteWord);
  ByteWord bits = 0;
  for (; text.size() >= step; text.remove_prefix(step))
    bits |=
        (word_at(text.begin()) | word_at(text.data() + 8)) | (word_at(text.data() + 16) | word_at(text.data() + 24));
  return (bits & high_bits) == 0 && !any_byte(text, [](ByteWord word) { return word & high_bits; });
}

std::string valid_utf8(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const std::size_t size = utf8_sequence_size(bytes);
    text += size == 0 ? "\uFFFD" : bytes.substr(0, size);
    bytes.remove_prefix(size == 0 ? 1 : size);
  }
  return text;
}

const char* wide_encoding(std::string_view start) noexcept {
  using namespace std::string_view_literals;
  if (start.starts_with("\xFF\xFE\0\0"sv) || start.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32";
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) return "UTF-16";
  // In UTF-16, exactly one of the two bytes of an ASCII character is zero.
  if (start.size() < 4 || (start[0] == 0) == (start[1] == 0) || (start[2] == 0) == (start[3] == 0)) return nullptr;
  return start[0] == 0 ? "UTF-16BE" : "UTF-16LE";
}

std::optional<std::string> from_windows_1252(std::string_view bytes) {
  static thread_local Decoder decoder("WINDOWS-1252");
  try {
    return decoder.whole(bytes);
  } catch (const Error&) {
    return std::nullopt;
  }
}

Decoder::Decoder(std::string encoding)
    : encoding_(std::move(encoding)), converter_(iconv_open("UTF-8", encoding_.c_str())) {
  if (std::bit_cast<std::intptr_t>(converter_) == -1)
    throw Error("unknown encoding " + in_quotes(encoding_) + "; `iconv -l` lists them");
}

Decoder::~Decoder() { iconv_close(converter_); }

void Decoder::decode(std::string_view bytes, std::string& out) {
  if (bytes.empty() && !rest_.empty()) {
    rest_.clear();
    throw Error("the text ends in the middle of a character of " + encoding_);
  }
  rest_ += bytes;
  char* from = rest_.data();
  std::size_t in_left = rest_.size();
  std::size_t out_left = (4 * in_left) + 16;
  out.resize(out.size() + out_left);
  char* to = out.data() + (out.size() - out_left);
  // Some converters hold a letter back, in case a combining mark follows. A null input makes them give it up.
  const bool invalid =
      iconv(converter_, bytes.empty() ? nullptr : &from, &in_left, &to, &out_left) == SIZE_MAX && errno == EILSEQ;
  out.resize(out.size() - out_left);
  rest_.erase(0, invalid ? rest_.size() : rest_.size() - in_left);
  if (invalid) throw Error("the text is not valid " + encoding_);
}

std::string Decoder::whole(std::string_view bytes) {
  std::string out;
  decode(bytes, out);
  decode({}, out);
  return out;
}

}  // namespace cellflow::detail
