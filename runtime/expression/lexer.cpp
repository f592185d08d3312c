#include <algorithm>
#include <array>
#include <cellflow/value.hpp>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <system_error>

#include "runtime/expression/syntax.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail::cel {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_hex_digit(char c) { return is_digit(c) || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F'); }
bool is_name_character(char c) { return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_quote(char c) { return c == '"' || c == '\''; }
bool is_one_of(char c, std::string_view characters) { return characters.find(c) != std::string_view::npos; }

// Appends the UTF-8 encoding of a code point.
void append_character(std::string& out, std::uint32_t code) {
  if (code < 0x80) {
    out.push_back(static_cast<char>(code));
    return;
  }
  unsigned continuation_bytes = 1;
  if (code >= 0x800) continuation_bytes = 2;
  if (code >= 0x10000) continuation_bytes = 3;
  out += static_cast<char>((0xFF80U >> continuation_bytes) | (code >> (6 * continuation_bytes)));
  for (unsigned i = continuation_bytes; i > 0; --i) out += static_cast<char>(0x80U | ((code >> (6 * (i - 1))) & 0x3FU));
}

}  // namespace

bool is_name(std::string_view text) noexcept {
  constexpr std::array reserved{"true",     "false",   "null",      "in",       "as",  "break",  "const",
                                "continue", "else",    "for",       "function", "if",  "import", "let",
                                "loop",     "package", "namespace", "return",   "var", "void",   "while"};
  return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_name_character) &&
         std::ranges::find(reserved, text) == reserved.end();
}

void Lexer::skip_while(bool (*matches)(char)) noexcept {
  while (at_ < text_.size() && matches(text_[at_])) ++at_;
}

// Skips whitespace and `//` comments.
void Lexer::skip_space() noexcept {
  for (;;) {
    skip_while([](char c) { return is_one_of(c, " \t\r\n\f"); });
    if (peek() != '/' || peek(1) != '/') return;
    skip_while([](char c) { return c != '\n'; });
  }
}

Token Lexer::next() {
  skip_space();
  Token token{.offset = at_, .text = {}, .value = {}};
  if (at_ < text_.size()) token.kind = scan(token.value);
  token.text = text_.substr(token.offset, at_ - token.offset);
  return token;
}

Token::Kind Lexer::scan(Value& value) {
  const char first = peek();
  if (is_one_of(first, "bB") && is_quote(peek(1))) throw SourceError(at_, "bytes are not supported; use a string");
  const bool raw = is_one_of(first, "rR") && is_quote(peek(1));
  if (raw || is_quote(first)) {
    value = scan_string(raw);
    return Token::Kind::literal;
  }
  if (is_digit(first) || (first == '.' && is_digit(peek(1)))) {
    value = scan_number();
    return Token::Kind::literal;
  }
  if (is_name_character(first)) {
    skip_while(is_name_character);
    return Token::Kind::name;
  }
  if (first == '`') {
    const std::size_t end = text_.find('`', at_ + 1);
    if (end == std::string_view::npos) throw SourceError(at_, "this ` is never closed");
    value = text_.substr(at_ + 1, end - at_ - 1);
    at_ = end + 1;
    return Token::Kind::quoted_name;
  }
  const bool is_pair = (is_one_of(first, "<>!=") && peek(1) == '=') || (is_one_of(first, "&|") && peek(1) == first);
  if (is_pair || is_one_of(first, "()[]{}.,:?+-*/%<>!")) {
    at_ += is_pair ? 2 : 1;
    return Token::Kind::symbol;
  }
  const std::string character(text_.substr(at_, std::max<std::size_t>(1, utf8_sequence_size(text_.substr(at_)))));
  throw SourceError(at_,
                    "unexpected " + Value(character).to_json() +
                        (is_one_of(first, "=&|") ? "; did you mean " + in_quotes(character + character) + '?' : ""));
}

Value Lexer::scan_number() {
  const std::size_t start = at_;
  const bool hex = peek() == '0' && is_one_of(peek(1), "xX") && is_hex_digit(peek(2));
  if (hex) at_ += 2;
  const std::size_t digits = at_;
  skip_while(hex ? is_hex_digit : is_digit);
  const std::size_t whole_end = at_;
  if (!hex && peek() == '.' && is_digit(peek(1))) {
    ++at_;
    skip_while(is_digit);
  }
  const std::size_t sign_size = is_one_of(peek(1), "+-") ? 1 : 0;
  if (!hex && is_one_of(peek(), "eE") && is_digit(peek(1 + sign_size))) {
    at_ += 1 + sign_size;
    skip_while(is_digit);
  }
  if (is_one_of(peek(), "uU")) throw SourceError(start, "uint is not supported; leave out the u");
  double real = 0;
  std::uint64_t integer = 0;
  const bool whole = at_ == whole_end;
  const int base = hex ? 16 : 10;
  const auto [end, error] = whole ? std::from_chars(text_.data() + digits, text_.data() + at_, integer, base)
                                  : number_from_chars(text_.substr(digits, at_ - digits), real);
  if (error != std::errc()) throw SourceError(start, "this number is out of range");
  return whole ? Value(integer) : Value(real);
}

Value Lexer::scan_string(bool raw) {
  const std::size_t start = at_;
  if (raw) ++at_;
  const bool triple_quoted = peek(1) == peek() && peek(2) == peek();
  const std::string quote(triple_quoted ? 3 : 1, peek());
  at_ += quote.size();
  std::string out;
  while (!text_.substr(at_).starts_with(quote)) {
    if (at_ == text_.size() || (quote.size() == 1 && is_one_of(peek(), "\r\n")))
      throw SourceError(start, "this string is never closed");
    if (peek() == '\\' && !raw) {
      scan_escape(out);
      continue;
    }
    const std::size_t size = utf8_sequence_size(text_.substr(at_));
    if (size == 0) throw SourceError(at_, "this is not UTF-8");
    out += text_.substr(at_, size);
    at_ += size;
  }
  at_ += quote.size();
  return out;
}

void Lexer::scan_escape(std::string& out) {
  constexpr std::string_view characters = "abfnrtv\\?\"'`";
  constexpr std::string_view meanings = "\a\b\f\n\r\t\v\\?\"'`";
  const std::size_t start = at_;
  const char kind = peek(1);
  if (const std::size_t found = characters.find(kind); found != std::string_view::npos) {
    out += meanings[found];
    at_ += 2;
    return;
  }
  const bool octal = is_one_of(kind, "0123");
  std::size_t size = 0;  // the number of digits that this kind of escape has
  if (octal) size = 3;
  if (is_one_of(kind, "xX")) size = 2;
  if (kind == 'u') size = 4;
  if (kind == 'U') size = 8;
  const std::string_view digits = text_.substr(std::min(text_.size(), at_ + (octal ? 1 : 2)), size);
  std::uint32_t code = 0;
  const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), code, octal ? 8 : 16).ptr;
  if (size == 0 || end != digits.data() + size)
    throw SourceError(start, R"(this is not an escape; write \\ for a backslash, or use a raw string such as r'\d+')");
  if (code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) throw SourceError(start, "this escape is not a character");
  append_character(out, code);
  at_ = static_cast<std::size_t>(end - text_.data());
}

std::string canonical_text(std::string_view text) {
  std::string out;
  Lexer lexer(text);
  for (Token token = lexer.next(); token.kind != Token::Kind::end; token = lexer.next()) {
    if (!out.empty()) out += ' ';
    out += token.text;
  }
  return out;
}

}  // namespace cellflow::detail::cel
