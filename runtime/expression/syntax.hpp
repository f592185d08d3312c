// The lexer, the parser and the syntax tree of CEL expressions.
#pragma once

#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cellflow::detail::cel {

// An error in an expression's text, with the byte offset at which it was found.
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

  // The value of a literal, or the text of a quoted name. An integer is stored unsigned, because -9223372036854775808
  // is two tokens and the second does not fit in an int64_t.
  Value value;
};

// Splits an expression into tokens. The lexer reads one token at a time, so a caller can also use it to find the end of
// an expression that is embedded in other text. Throws SourceError.
class Lexer {
 public:
  explicit Lexer(std::string_view text, std::size_t start = 0) noexcept : text_(text), at_(start) {}

  Token next();

 private:
  char peek(std::size_t ahead = 0) const noexcept { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  void skip_while(bool (*matches)(char)) noexcept;
  void skip_space() noexcept;
  Token::Kind scan(Value& value);
  Value scan_number();
  Value scan_string(bool raw);
  void scan_escape(std::string& out);

  std::string_view text_;
  std::size_t at_;
};

// One node of the syntax tree. The comment on each kind shows how the members make up the source text.
struct Syntax {
  enum class Kind : std::uint8_t {
    literal,
    name,
    select,           // parts[0].text
    optional_select,  // parts[0].?text
    has,              // has(parts[0].text)
    list,
    map,     // parts holds keys and values alternately
    call,    // text(parts...). An operator is a call of its symbol: "+", "?:", "[]", "[?]", or "-x" for a negation
    method,  // parts[0].text(the other parts...)
    macro,   // parts[0].text(variables..., the other parts...)
    bind,    // cel.bind(variables[0], parts[0], parts[1])
  };

  Kind kind = Kind::literal;
  std::size_t offset = 0;
  std::string text{};
  std::vector<std::string> variables{};
  Value value{};
  std::vector<Syntax> parts{};
  std::size_t depth = 1;  // the height of the tree that starts at this node
};

inline constexpr std::size_t longest_expression = std::size_t{64} * 1024;
inline constexpr std::size_t deepest_expression = 200;

// Throws SourceError.
Syntax parse(std::string_view text);

// Returns whether `text` can be used as a variable.
bool is_name(std::string_view text) noexcept;

// Returns the tokens of `text` joined by single spaces, so that layout and comments do not affect the result.
std::string canonical_text(std::string_view text);

// A use of a name that the expression does not bind itself.
struct NameUse {
  std::string name;
  std::size_t offset;
  const std::string* field;  // the key in `name.key`, or null if this use reads the whole value
};

// Lists every use of a name that no macro in the expression binds. Each NameUse::field points into `syntax`.
std::vector<NameUse> free_names(const Syntax& syntax);

}  // namespace cellflow::detail::cel
