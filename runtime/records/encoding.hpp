#pragma once

#include <iconv.h>

#include <optional>
#include <string>
#include <string_view>

namespace cellflow::detail {

inline constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";

bool is_utf8(std::string_view text) noexcept;
bool is_ascii(std::string_view text) noexcept;

// With U+FFFD for each byte that is not.
std::string valid_utf8(std::string_view bytes);

// iconv's name for UTF-16 or UTF-32, if the first four bytes are such a byte-order mark or such ASCII. Or null.
const char* wide_encoding(std::string_view start) noexcept;

// Nothing if a byte has no meaning there.
std::optional<std::string> from_windows_1252(std::string_view bytes);

// Turns bytes into UTF-8, a piece at a time. Everything throws Error.
//
// Threads: one at a time.
class Decoder {
 public:
  explicit Decoder(std::string encoding);
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder();

  // Appends to `out`. A character that the piece cuts short waits for the next; an empty piece is the end.
  void decode(std::string_view bytes, std::string& out);

  std::string whole(std::string_view bytes);

 private:
  std::string encoding_;
  iconv_t converter_;
  std::string rest_;
};

}  // namespace cellflow::detail
