#include <algorithm>
#include <charconv>

#include "runtime/expression/syntax.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail::cel {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_hex_digit(char c) { return is_digit(c) || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F'); }
bool is_name_letter(char c) { return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_quote(char c) { return c == '"' || c == '\''; }
bool is_one_of(char c, std::string_view letters) { return letters.find(c) != std::string_view::npos; }

void append_character(std::string& out, std::uint32_t code) {
  if (code < 0x80) return out.push_back(static_cast<char>(code));
  const unsigned more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out += static_cast<char>((0xFF80U >> more) | (code >> (6 * more)));
  for (unsigned i = more; i-- > 0;) out += static_cast<char>(0x80U | ((code >> (6 * i)) & 0x3FU));
}

}  // namespace

bool is_name(std::string_view text) noexcept {
  constexpr std::array reserved{"true",     "false",   "null",      "in",       "as",  "break",  "const",
                                "continue", "else",    "for",       "function", "if",  "import", "let",
                                "loop",     "package", "namespace", "return",   "var", "void",   "while"};
  return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_name_letter) &&
         std::ranges::find(reserved, text) == reserved.end();
}

void Lexer::skip_while(bool (*matches)(char)) noexcept {
  while (at_ < text_.size() && matches(text_[at_])) ++at_;
}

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
  if (const bool raw = is_one_of(first, "rR") && is_quote(peek(1)); raw || is_quote(first)) {
    value = string(raw);
    return Token::Kind::literal;
  }
  if (is_digit(first) || (first == '.' && is_digit(peek(1)))) {
    value = number();
    return Token::Kind::literal;
  }
  if (is_name_letter(first)) {
    skip_while(is_name_letter);
    return Token::Kind::name;
  }
  if (first == '`') {
    const std::size_t end = text_.find('`', at_ + 1);
    if (end == std::string_view::npos) throw SourceError(at_, "this ` is never closed");
    value = text_.substr(at_ + 1, end - at_ - 1);
    at_ = end + 1;
    return Token::Kind::quoted_name;
  }
  const bool doubled = (is_one_of(first, "<>!=") && peek(1) == '=') || (is_one_of(first, "&|") && peek(1) == first);
  if (doubled || is_one_of(first, "()[]{}.,:?+-*/%<>!")) {
    at_ += doubled ? 2 : 1;
    return Token::Kind::symbol;
  }
  const std::string letter(text_.substr(at_, std::max<std::size_t>(1, utf8_sequence_size(text_.substr(at_)))));
  throw SourceError(at_, "unexpected " + Value(letter).to_json() +
                             (is_one_of(first, "=&|") ? "; did you mean " + in_quotes(letter + letter) + '?' : ""));
}

Value Lexer::number() {
  const std::size_t start = at_;
  const bool hex = peek() == '0' && is_one_of(peek(1), "xX") && is_hex_digit(peek(2));
  at_ += hex ? 2 : 0;
  const std::size_t digits = at_;
  skip_while(hex ? is_hex_digit : is_digit);
  const std::size_t whole_end = at_;
  if (!hex && peek() == '.' && is_digit(peek(1))) {
    ++at_;
    skip_while(is_digit);
  }
  if (const std::size_t sign = is_one_of(peek(1), "+-") ? 1 : 0;
      !hex && is_one_of(peek(), "eE") && is_digit(peek(1 + sign))) {
    at_ += 1 + sign;
    skip_while(is_digit);
  }
  if (is_one_of(peek(), "uU")) throw SourceError(start, "uint is not supported; leave out the u");
  double real = 0;
  std::uint64_t integer = 0;
  const bool whole = at_ == whole_end;
  const auto [end, error] = whole ? std::from_chars(text_.data() + digits, text_.data() + at_, integer, hex ? 16 : 10)
                                  : std::from_chars(text_.data() + digits, text_.data() + at_, real);
  if (error != std::errc()) throw SourceError(start, "this number is out of range");
  return whole ? Value(integer) : Value(real);
}

Value Lexer::string(bool raw) {
  const std::size_t start = at_;
  at_ += raw ? 1 : 0;
  const std::string quote(peek(1) == peek() && peek(2) == peek() ? 3 : 1, peek());
  at_ += quote.size();
  std::string out;
  while (!text_.substr(at_).starts_with(quote)) {
    if (at_ == text_.size() || (quote.size() == 1 && is_one_of(peek(), "\r\n")))
      throw SourceError(start, "this string is never closed");
    if (peek() == '\\' && !raw) {
      escape(out);
      continue;
    }
    const std::size_t size = utf8_sequence_size(text_.substr(at_));
    if (size == 0) throw SourceError(at_, "this is not UTF-8");
    out += text_.substr(std::exchange(at_, at_ + size), size);
  }
  at_ += quote.size();
  return out;
}

void Lexer::escape(std::string& out) {
  constexpr std::string_view letters = "abfnrtv\\?\"'`";
  constexpr std::string_view meanings = "\a\b\f\n\r\t\v\\?\"'`";
  const std::size_t start = at_;
  const char kind = peek(1);
  if (const std::size_t found = letters.find(kind); found != std::string_view::npos) {
    out += meanings[found];
    at_ += 2;
    return;
  }
  const bool octal = is_one_of(kind, "0123");
  std::size_t size = octal ? 3 : 0;
  if (is_one_of(kind, "xX")) size = 2;
  if (is_one_of(kind, "uU")) size = kind == 'u' ? 4 : 8;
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
  for (Token token = lexer.next(); token.kind != Token::Kind::end; token = lexer.next())
    out.append(out.empty() ? "" : " ").append(token.text);
  return out;
}

}  // namespace cellflow::detail::cel
