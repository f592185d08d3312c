#pragma once

#include <iconv.h>

#include <optional>
#include <string>
#include <string_view>

namespace cellflow::detail {

inline constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";  // the byte-order mark

bool is_utf8(std::string_view text) noexcept;
bool is_ascii(std::string_view text) noexcept;

// Returns a copy in which each byte that is not valid UTF-8 is replaced by U+FFFD.
std::string valid_utf8(std::string_view bytes);

// Detects UTF-16 or UTF-32 from the first four bytes of a text, which must be a byte-order mark or ASCII characters
// encoded as UTF-16. Returns iconv's name for the encoding, or null if the text is in neither.
const char* wide_encoding(std::string_view start) noexcept;

// Converts to UTF-8. Returns nullopt if a byte is undefined in Windows-1252.
std::optional<std::string> from_windows_1252(std::string_view bytes);

// Converts text from another encoding to UTF-8, one piece at a time. Its functions report failures by throwing Error.
//
// Threads: one at a time.
class Decoder {
 public:
  explicit Decoder(std::string encoding);
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder();

  // Appends the converted text to `out`. If `bytes` ends inside a character, that character is completed by the next
  // call. Empty `bytes` mark the end of the text.
  void decode(std::string_view bytes, std::string& out);

  // Converts a complete text.
  std::string whole(std::string_view bytes);

 private:
  std::string encoding_;
  iconv_t converter_;
  std::string rest_;  // the start of a character that the last piece cut short
};

}  // namespace cellflow::detail
