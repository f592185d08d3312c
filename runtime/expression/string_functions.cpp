// Positions count characters, not bytes.
#include <algorithm>
#include <array>

#include "runtime/expression/functions.hpp"
#include "runtime/expression/operators.hpp"
#include "runtime/expression/pattern.hpp"

namespace cellflow::detail::cel {
namespace {

using Text = std::string_view;
using Style = Builtin::Style;

bool starts_a_character(char byte) noexcept { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; }

// The byte after the character at `at`.
std::size_t after(Text text, std::size_t at) noexcept {
  for (++at; at < text.size() && !starts_a_character(text[at]);) ++at;
  return at;
}

// The byte of the character that argument `index` counts to. The end is a position too.
std::size_t position(const Arguments& given, std::size_t index) {
  const Text text = given.text(0);
  std::int64_t left = given.integer(index);
  std::size_t at = 0;
  for (; left > 0 && at < text.size(); --left) at = after(text, at);
  if (left != 0) throw Error("the index " + given[index].to_json() + " is outside " + describe(given[0]));
  return at;
}

Value found_at(Text text, std::size_t at) {
  return at == Text::npos ? -1 : static_cast<std::int64_t>(count_characters(text.substr(0, at)));
}

// A negative limit, or none, means no limit.
std::uint64_t limit_of(const Arguments& given, std::size_t index) {
  return given.size() > index && given.integer(index) >= 0 ? static_cast<std::uint64_t>(given.integer(index))
                                                           : UINT64_MAX;
}

Value char_at(const Arguments& given) {
  const std::size_t at = position(given, 1);
  return given.text(0).substr(at, after(given.text(0), at) - at);
}

Value index_of(const Arguments& given) {
  return found_at(given.text(0), given.text(0).find(given.text(1), given.size() > 2 ? position(given, 2) : 0));
}

Value last_index_of(const Arguments& given) {
  return found_at(given.text(0),
                  given.text(0).rfind(given.text(1), given.size() > 2 ? position(given, 2) : Text::npos));
}

Value substring(const Arguments& given) {
  const std::size_t start = position(given, 1);
  const std::size_t end = given.size() > 2 ? position(given, 2) : given.text(0).size();
  if (end < start) throw Error("substring() ends before it starts");
  return given.text(0).substr(start, end - start);
}

template <char From, char To>
Value change_case(const Arguments& given) {
  std::string text(given.text(0));
  for (char& letter : text)
    letter = letter >= From && letter < From + 26 ? static_cast<char>(letter - From + To) : letter;
  return text;
}

Value replace(const Arguments& given) {
  const Text text = given.text(0);
  const Text old = given.text(1);
  const Text fresh = given.text(2);
  std::string out;
  std::size_t done = 0;
  std::size_t at = text.find(old);
  for (std::uint64_t left = limit_of(given, 3); left > 0 && at != Text::npos; --left) {
    check_text_size(out.size() + fresh.size());
    out.append(text.substr(done, at - done)).append(fresh);
    done = at + old.size();
    at = text.find(old, old.empty() ? after(text, at) : done);
  }
  return std::move(out.append(text.substr(done)));
}

Value split(const Arguments& given) {
  Text text = given.text(0);
  const Text separator = given.text(1);
  const std::uint64_t limit = limit_of(given, 2);
  List parts;
  if (limit == 0 || (text.empty() && separator.empty())) return parts;
  while (parts.size() + 1 < limit) {
    const std::size_t at = separator.empty() ? after(text, 0) : text.find(separator);
    if (at >= text.size()) break;
    check_list_size(parts.size() + 1);
    parts.emplace_back(text.substr(0, at));
    text.remove_prefix(at + separator.size());
  }
  parts.emplace_back(text);
  return parts;
}

Value join(const Arguments& given) {
  const Text separator = given.size() > 1 ? given.text(1) : "";
  std::string out;
  for (bool first = true; const Value& item : given.list(0)) {
    check_text_size(out.size());
    out.append(std::exchange(first, false) ? "" : separator).append(to_text(item, "each item of join()"));
  }
  return out;
}

// Unicode's White_Space.
Value trim(const Arguments& given) {
  constexpr Text spaces =
      " \t\n\v\f\r\u0085\u00A0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200A\u2028\u2029"
      "\u202F\u205F\u3000";
  const Text text = given.text(0);
  std::size_t start = text.size();
  std::size_t end = start;
  for (std::size_t at = 0, next = 0; at < text.size(); at = next) {
    next = after(text, at);
    const bool printable = text[at] > ' ' && text[at] <= '~';
    if (!printable && spaces.find(text.substr(at, next - at)) != Text::npos) continue;
    start = std::min(start, at);
    end = next;
  }
  return text.substr(start, end - start);
}

constexpr std::array string_builtins{
    Builtin{"contains", Style::method, 2, 2,
            [](const Arguments& a) { return Value(a.text(0).find(a.text(1)) != Text::npos); }},
    Builtin{"startsWith", Style::method, 2, 2,
            [](const Arguments& a) { return Value(a.text(0).starts_with(a.text(1))); }},
    Builtin{"endsWith", Style::method, 2, 2, [](const Arguments& a) { return Value(a.text(0).ends_with(a.text(1))); }},
    Builtin{"matches", Style::both, 2, 2,
            [](const Arguments& a) { return Value(Pattern(a.text(1)).is_in(a.text(0))); }},
    Builtin{"charAt", Style::method, 2, 2, char_at},
    Builtin{"indexOf", Style::method, 2, 3, index_of, Shape::integer},
    Builtin{"lastIndexOf", Style::method, 2, 3, last_index_of, Shape::integer},
    Builtin{"substring", Style::method, 2, 3, substring},
    Builtin{"lowerAscii", Style::method, 1, 1, change_case<'A', 'a'>},
    Builtin{"upperAscii", Style::method, 1, 1, change_case<'a', 'A'>},
    Builtin{"replace", Style::method, 3, 4, replace},
    Builtin{"split", Style::method, 2, 3, split},
    Builtin{"join", Style::method, 1, 2, join},
    Builtin{"trim", Style::method, 1, 1, trim},
};

}  // namespace

std::span<const Builtin> string_functions() noexcept { return string_builtins; }

std::size_t count_characters(Text text) noexcept {
  return static_cast<std::size_t>(std::ranges::count_if(text, starts_a_character));
}

std::string reversed(Text text) {
  std::string out(text.size(), '\0');
  for (std::size_t at = 0, next = 0; at < text.size(); at = next) {
    next = after(text, at);
    text.copy(out.data() + (text.size() - next), next - at, at);
  }
  return out;
}

}  // namespace cellflow::detail::cel
