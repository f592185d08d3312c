// CEL's string functions. The positions that they take and return count UTF-8 characters, not bytes.
#include <sha2.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "runtime/expression/functions.hpp"
#include "runtime/expression/operators.hpp"
#include "runtime/expression/pattern.hpp"
#include "runtime/text/characters.hpp"
#include "runtime/text/json.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail::cel {
namespace {

using Text = std::string_view;
using Style = Builtin::Style;

// Converts the character position in argument `index` to a byte offset in argument 0. The end of the string is a valid
// position too.
std::size_t byte_offset_of(const Arguments& args, std::size_t index) {
  to_text(args[0], args.function());
  const std::optional<std::size_t> at = offset_of_character(args[0], static_cast<std::size_t>(args.integer(index)));
  if (!at) throw Error("the index " + args[index].to_json() + " is outside " + describe(args[0]));
  return *at;
}

// Converts the result of a search from a byte offset to a character position, or to -1 if nothing was found.
Value character_index(Text text, std::size_t at) {
  return at == Text::npos ? -1 : static_cast<std::int64_t>(count_characters(text.substr(0, at)));
}

// Reads the optional limit in argument `index`. A negative or missing argument means that there is no limit.
std::uint64_t limit_of(const Arguments& args, std::size_t index) {
  return args.size() > index && args.integer(index) >= 0 ? static_cast<std::uint64_t>(args.integer(index)) : UINT64_MAX;
}

Value char_at(const Arguments& args) {
  const std::size_t at = byte_offset_of(args, 1);
  return args.text(0).substr(at, next_character(args.text(0), at) - at);
}

Value index_of(const Arguments& args) {
  return character_index(args.text(0), args.text(0).find(args.text(1), args.size() > 2 ? byte_offset_of(args, 2) : 0));
}

Value last_index_of(const Arguments& args) {
  return character_index(args.text(0),
                         args.text(0).rfind(args.text(1), args.size() > 2 ? byte_offset_of(args, 2) : Text::npos));
}

Value substring(const Arguments& args) {
  const std::size_t start = byte_offset_of(args, 1);
  const std::size_t end = args.size() > 2 ? byte_offset_of(args, 2) : args.text(0).size();
  if (end < start) throw Error("substring() ends before it starts");
  return args.text(0).substr(start, end - start);
}

// `From` and `To` are the first letters of the two cases: 'A' and 'a', or the reverse.
template <char From, char To>
Value change_case(const Arguments& args) {
  std::string text(args.text(0));
  for (char& c : text) c = c >= From && c < From + 26 ? static_cast<char>(c - From + To) : c;
  return text;
}

// Calls `visit` with the position of each of the first `most` occurrences of `part` that do not overlap.
template <class Visit>
void for_each_occurrence(Text text, Text part, std::uint64_t most, Visit visit) {
  std::size_t at = text.find(part);
  for (std::uint64_t count = 0; count < most && at != Text::npos; ++count) {
    visit(at);
    at = text.find(part, part.empty() ? next_character(text, at) : at + part.size());
  }
}

Value replace(const Arguments& args) {
  const Text text = args.text(0);
  const Text old = args.text(1);
  const Text replacement = args.text(2);
  const std::uint64_t most = limit_of(args, 3);
  // Only a result that could pass the limit is measured first, so that it is refused before it takes the memory.
  if (replacement.size() > old.size() && (text.size() + 1) * (replacement.size() + 1) > longest_string) {
    std::size_t size = text.size();
    for_each_occurrence(text, old, most, [&](std::size_t /*at*/) { size += replacement.size() - old.size(); });
    check_text_size(size);
  }
  std::string out;
  std::size_t done = 0;
  for_each_occurrence(text, old, most, [&](std::size_t at) {
    out.append(text.substr(done, at - done)).append(replacement);
    done = at + old.size();
  });
  out.append(text.substr(done));
  return out;
}

Value split(const Arguments& args) {
  Text text = args.text(0);
  const Text separator = args.text(1);
  const std::uint64_t limit = limit_of(args, 2);
  List parts;
  if (limit == 0 || (text.empty() && separator.empty())) return parts;
  while (parts.size() + 1 < limit) {
    const std::size_t at = separator.empty() ? next_character(text, 0) : text.find(separator);
    if (at >= text.size()) break;
    check_list_size(parts.size() + 1);
    parts.emplace_back(text.substr(0, at));
    text.remove_prefix(at + separator.size());
  }
  parts.emplace_back(text);
  return parts;
}

Value join(const Arguments& args) {
  const Text separator = args.size() > 1 ? args.text(1) : "";
  const List& items = args.list(0);
  std::size_t size = items.empty() ? 0 : (items.size() - 1) * separator.size();
  for (const Value& item : items) size += to_text(item, "each item of join()").size();
  check_text_size(size);
  std::string out;
  out.reserve(size);
  for (const Value& item : items) {
    if (&item != items.data()) out.append(separator);
    out.append(item.as_string());
  }
  return out;
}

// Removes the characters that have Unicode's White_Space property from both ends.
Value trim(const Arguments& args) {
  constexpr Text spaces =
      " \t\n\v\f\r\u0085\u00A0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200A\u2028\u2029"
      "\u202F\u205F\u3000";
  const Text text = args.text(0);
  std::size_t start = text.size();
  std::size_t end = start;
  for (std::size_t at = 0, next = 0; at < text.size(); at = next) {
    next = next_character(text, at);
    const bool printable = text[at] > ' ' && text[at] <= '~';
    if (!printable && spaces.find(text.substr(at, next - at)) != Text::npos) continue;
    start = std::min(start, at);
    end = next;
  }
  return text.substr(start, end - start);
}

// Changes each character by Unicode's tables. Bytes that are not UTF-8 stay as they are.
template <utf8proc_int32_t (*Change)(utf8proc_int32_t)>
Value change_unicode_case(const Arguments& args) {
  Text rest = args.text(0);
  std::string out;
  out.reserve(rest.size());
  while (!rest.empty()) {
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t size =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(rest.data()), std::ssize(rest), &code);
    if (size < 0) {
      out += rest.front();
      rest.remove_prefix(1);
      continue;
    }
    std::array<utf8proc_uint8_t, 4> bytes{};
    out.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(Change(code), bytes.data()));
    rest.remove_prefix(static_cast<std::size_t>(size));
  }
  return out;
}

// Unicode gives the sharp s no capital of one letter, but utf8proc does.
utf8proc_int32_t upper_character(utf8proc_int32_t code) { return code == U'ß' ? code : utf8proc_toupper(code); }

Value quote(const Arguments& args) {
  constexpr Text special = "\a\b\f\n\r\t\v\\\"";
  constexpr Text letters = R"(abfnrtv\")";
  std::string out = "\"";
  for (const char byte : args.text(0)) {
    const std::size_t at = special.find(byte);
    if (at != Text::npos) out += '\\';
    out += at != Text::npos ? letters[at] : byte;
  }
  check_text_size(out.size());
  return out + '"';
}

Value sha256_of(const Arguments& args) {
  std::array<char, SHA256_DIGEST_STRING_LENGTH> digits{};
  return SHA256Data(reinterpret_cast<const std::uint8_t*>(args.text(0).data()), args.text(0).size(), digits.data());
}

Value encode_json(const Arguments& args) {
  std::string json;
  JsonWriter::exact(json, longest_string).value(args[0]);
  check_text_size(json.size());
  return json;
}

// Each row gives: name, style, minimum and maximum number of arguments, implementation, and shape of the result.
constexpr std::array string_builtins{
    Builtin{"contains", Style::method, 2, 2,
            [](const Arguments& args) { return Value(args.text(0).find(args.text(1)) != Text::npos); }},
    Builtin{"startsWith", Style::method, 2, 2,
            [](const Arguments& args) { return Value(args.text(0).starts_with(args.text(1))); }},
    Builtin{"endsWith", Style::method, 2, 2,
            [](const Arguments& args) { return Value(args.text(0).ends_with(args.text(1))); }},
    Builtin{"matches", Style::both, 2, 2,
            [](const Arguments& args) { return Value(Pattern::cached(args.text(1)).matches(args.text(0))); }},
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
    Builtin{"lower", Style::both, 1, 1, change_unicode_case<utf8proc_tolower>},
    Builtin{"upper", Style::both, 1, 1, change_unicode_case<upper_character>},
    Builtin{"format", Style::method, 2, 2, format_text},
    Builtin{"strings.quote", Style::function, 1, 1, quote},
    Builtin{"sha256", Style::both, 1, 1, sha256_of},
    Builtin{"json.encode", Style::function, 1, 1, encode_json},
    Builtin{"json.decode", Style::function, 1, 1, [](const Arguments& args) { return parse_json(args.text(0)); },
            Shape::unknown},
    Builtin{"fail", Style::function, 1, 1,
            [](const Arguments& args) -> Value { throw Error(std::string(args.text(0))); }, Shape::unknown},
};

}  // namespace

std::span<const Builtin> string_functions() noexcept { return string_builtins; }

std::string reversed(Text text) {
  std::string out(text.size(), '\0');
  for (std::size_t at = 0, next = 0; at < text.size(); at = next) {
    next = next_character(text, at);
    text.copy(out.data() + (text.size() - next), next - at, at);
  }
  return out;
}

}  // namespace cellflow::detail::cel
