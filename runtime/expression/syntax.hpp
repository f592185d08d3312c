// CEL as it is written.
#pragma once

#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cellflow::detail::cel {

// A fault at a byte of an expression's text.
class SourceError : public Error {
 public:
  SourceError(std::size_t at, const std::string& message) : Error(message), offset(at) {}

  std::size_t offset;
};

struct Token {
  enum class Kind : std::uint8_t { end, name, quoted_name, symbol, literal };

  Kind kind = Kind::end;
  std::size_t offset = 0;
  std::string_view text;
  Value value;  // an integer is unsigned here, since -9223372036854775808 is two tokens
};

// Reads one token at a time, so it can also find where an expression inside other text ends. Throws SourceError.
class Lexer {
 public:
  explicit Lexer(std::string_view text, std::size_t start = 0) noexcept : text_(text), at_(start) {}

  Token next();

 private:
  char peek(std::size_t ahead = 0) const noexcept { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  void skip_while(bool (*matches)(char)) noexcept;
  void skip_space() noexcept;
  Token::Kind scan(Value& value);
  Value number();
  Value string(bool raw);
  void escape(std::string& out);

  std::string_view text_;
  std::size_t at_;
};

struct Syntax {
  enum class Kind : std::uint8_t {
    literal,
    name,
    select,  // parts[0].text
    has,     // has(parts[0].text)
    list,
    map,     // keys and values in turn
    call,    // text(parts...). An operator is a call of its symbol: "+", "?:", "[]", or "-x" for a negation
    method,  // parts[0].text(the other parts...)
    macro,   // parts[0].text(variable, the other parts...)
  };

  Kind kind = Kind::literal;
  std::size_t offset = 0;
  std::string text{};
  std::string variable{};
  Value value{};
  std::vector<Syntax> parts{};
  std::size_t depth = 1;
};

inline constexpr std::size_t longest_expression = std::size_t{64} * 1024;
inline constexpr std::size_t deepest_expression = 200;

// Throws SourceError.
Syntax parse(std::string_view text);

// Whether `text` can be used as a variable.
bool is_name(std::string_view text) noexcept;

// The tokens with one space between them, so that layout and comments make no difference.
std::string canonical_text(std::string_view text);

// A use of a name that the expression does not bind itself.
struct NameUse {
  std::string name;
  std::size_t offset;
  const std::string* field;  // the one key that is read from it here, or null if it is used whole
};

// They point into `syntax`.
std::vector<NameUse> free_names(const Syntax& syntax);

}  // namespace cellflow::detail::cel
