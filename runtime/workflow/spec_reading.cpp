#include "runtime/workflow/spec_reading.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "runtime/expression/operators.hpp"
#include "runtime/text/text_fields.hpp"
#include "runtime/text/time_setting.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

bool is_empty(const Yaml::Pointer& yaml) noexcept {
  return !yaml || yaml->kind == Yaml::Kind::nothing || yaml->kind == Yaml::Kind::null;
}

// Returns advice to add to a syntax error, if the way that YAML has read the scalar may explain the error. `whole` says
// that the expression is the whole scalar, and not a ${...} inside it.
std::string cure_for(const Yaml& scalar, bool whole) {
  if (scalar.style == Yaml::Style::double_quoted && scalar.text.find('\n') != std::string::npos)
    return std::string("; ") + backslash_cure;
  if (scalar.style == Yaml::Style::single_quoted && whole) return quotes_cure(scalar);
  const std::string_view line = scalar.where.file->line_at(scalar.where.offset);
  const bool cut = scalar.style == Yaml::Style::plain && line.find(scalar.text + " #") != std::string_view::npos;
  return cut ? "; YAML takes \" #\" for a comment, so put the expression in double quotes" : "";
}

// Refuses an expression that is valid CEL, but does not mean what it seems to mean in a YAML file.
void check_meaning(const Yaml& scalar, std::size_t start, std::size_t end) {
  static const RE2 date(R"(\d{4}-\d\d?-\d\d?\b)");
  static const RE2 padded(R"(0\d+)");
  static const RE2 has_escape(R"re("(?:[^"\\]|\\["\\\n])*\\[^"\\\n])re");
  const std::string_view text = std::string_view(scalar.text).substr(0, end);
  const std::string_view source = std::string_view(scalar.where.file->text).substr(scalar.where.offset);
  const auto starts_with = [](std::string_view whole, const RE2& pattern) {
    re2::StringPiece rest(whole.data(), whole.size());
    return RE2::Consume(&rest, pattern);
  };
  cel::Lexer lexer(text, start);
  std::size_t done = start;  // the end of the previous token
  while (true) {
    const cel::Token token = lexer.next();
    if (const std::size_t comment = text.substr(0, token.offset).find("//", done);
        comment != std::string_view::npos && !source.starts_with('|'))
      scalar.where_in_text(comment).fail(
          "// starts a comment, which can stand only in a | block, since YAML joins other lines; to divide, write /");
    if (token.kind == cel::Token::Kind::end) return;
    done = token.offset + token.text.size();
    if (token.kind != cel::Token::Kind::literal) continue;
    if (starts_with(text.substr(token.offset), date) || RE2::FullMatch({token.text.data(), token.text.size()}, padded))
      scalar.where_in_text(token.offset)
          .fail(
              "this is read as arithmetic, or as a number without its zeros; a string needs quotes of its own, "
              "as in \"'2020-03-04'\"");
    if (lower_case(token.text[0]) == 'r' && starts_with(source, has_escape))
      scalar.where_in_text(token.offset).fail(std::string("this string is not raw: ") + backslash_cure);
  }
}

// Parses the bytes [start, end) of the scalar's text as an expression.
Expression parse_part(const Yaml::Pointer& scalar, std::size_t start, std::size_t end) {
  try {
    Expression expression{scalar, start, cel::parse(std::string_view(scalar->text).substr(start, end - start))};
    check_meaning(*scalar, start, end);
    return expression;
  } catch (const cel::SourceError& error) {
    const std::size_t at = start + error.offset;
    const bool is_placeholder = at < end && scalar->text.compare(at, 2, "${") == 0;
    scalar->where_in_text(at).fail(error.what() + (is_placeholder
                                                       ? "; this is an expression already, so leave ${ and } out"
                                                       : cure_for(*scalar, start == 0)));
  }
}

// Returns the offset of the brace that closes the ${ just before `start`.
std::size_t closing_brace(const Yaml& scalar, std::size_t start) {
  constexpr const char* cure = "; write $${ for a plain ${";
  try {
    cel::Lexer lexer(scalar.text, start);
    std::size_t open = 1;
    for (cel::Token token = lexer.next(); token.kind != cel::Token::Kind::end; token = lexer.next()) {
      if (token.text == "{") ++open;
      if (token.text == "}") --open;
      if (open == 0) return token.offset;
    }
  } catch (const cel::SourceError& error) {
    scalar.where_in_text(error.offset).fail(error.what() + std::string(cure));
  }
  scalar.where_in_text(start - 2).fail(std::string("this ${ is never closed") + cure);
}

}  // namespace

Section::Section(const Yaml& yaml, const std::string& what, const std::vector<std::string>& keys)
    : yaml_(yaml), what_(what) {
  if (yaml.kind != Yaml::Kind::map) yaml.where.fail(what + " must be a map of keys and values");
  for (const Yaml::Entry& entry : yaml.entries) {
    const std::string& key = entry.key->text;
    if (std::ranges::count(keys, key) == 0)
      entry.key->where.fail("unknown key " + in_quotes(key) + " in " + what + advice(key, keys));
  }
}

Yaml::Pointer Section::operator[](std::string_view key) const {
  const auto found =
      std::ranges::find_if(yaml_.entries, [&](const Yaml::Entry& entry) { return entry.key->text == key; });
  return found == yaml_.entries.end() ? nullptr : found->value;
}

Yaml::Pointer Section::need(std::string_view key) const {
  Yaml::Pointer value = (*this)[key];
  if (!value) yaml_.where.fail(what_ + " needs " + in_quotes(key));
  return value;
}

const std::vector<Yaml::Entry>& entries_of(const Yaml::Pointer& yaml, const std::string& what) {
  static const std::vector<Yaml::Entry> none;
  if (!is_empty(yaml) && yaml->kind != Yaml::Kind::map)
    yaml->where.fail(in_quotes(what) + " must be a map, with a \"name: value\" for each entry");
  return yaml ? yaml->entries : none;
}

const std::vector<Yaml::Pointer>& items_of(const Yaml::Pointer& yaml, const std::string& what) {
  static const std::vector<Yaml::Pointer> none;
  if (!is_empty(yaml) && yaml->kind != Yaml::Kind::list)
    yaml->where.fail(in_quotes(what) + " must be a list, as in [a, b]");
  return yaml ? yaml->items : none;
}

const std::string& text_of(const Yaml& yaml, const std::string& what) {
  if (yaml.kind != Yaml::Kind::scalar || yaml.text.empty()) yaml.where.fail(what + " must be text");
  return yaml.text;
}

Name name_of(const Yaml& yaml, const std::string& what) {
  if (!cel::is_name(text_of(yaml, "the name of " + what))) {
    yaml.where.fail(shown(yaml.text) + " cannot name " + what +
                    "; a name has letters, digits and _, does not start with a digit, and is no word of CEL's" +
                    (what == "an input" ? ". Give the data's own name as \"column\"" : ""));
  }
  return {yaml.text, yaml.where};
}

std::uint64_t count_of(const Yaml& yaml, const std::string& what, std::uint64_t least, std::uint64_t most) {
  std::uint64_t count = 0;
  const char* end = yaml.text.data() + yaml.text.size();
  const auto parsed = std::from_chars(yaml.text.data(), end, count);
  if (parsed.ec != std::errc() || parsed.ptr != end || count < least || count > most)
    yaml.where.fail(in_quotes(what) + " must be a whole number from " + std::to_string(least) + " to " +
                    std::to_string(most));
  return count;
}

std::chrono::nanoseconds duration_of(const Yaml& yaml, const std::string& what) {
  const std::optional<std::chrono::nanoseconds> time = parse_time_setting(yaml.text);
  if (!time) yaml.where.fail(in_quotes(what) + " must be a time with its unit, such as 500ms, 30s, 5m or 1h30m");
  return *time;
}

std::size_t choice_of(const Yaml& yaml, const std::string& what, const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, text_of(yaml, "the " + what));
  if (found == choices.end())
    yaml.where.fail("unknown " + what + ' ' + in_quotes(yaml.text) + advice(yaml.text, choices));
  return static_cast<std::size_t>(found - choices.begin());
}

Expression expression_of(const Yaml::Pointer& yaml) {
  if (yaml->kind == Yaml::Kind::list || yaml->kind == Yaml::Kind::map) {
    yaml->where.fail(std::string("an expression belongs here, and YAML reads this as a ") +
                     (yaml->kind == Yaml::Kind::list ? "list" : "map") +
                     " of its own; put the expression in double quotes");
  }
  if (yaml->text.empty()) yaml->where.fail("an expression is missing here; for an empty string, write \"''\"");
  static const RE2 no_string(R"([-+\d./]+|true|false|null)");
  if (yaml->style == Yaml::Style::single_quoted && RE2::FullMatch(yaml->text, no_string))
    yaml->where.fail("this is not a string" + quotes_cure(*yaml) + ", and otherwise leave the quotes out");
  return parse_part(yaml, 0, yaml->text.size());
}

std::optional<Expression> optional_expression(const Yaml::Pointer& yaml) {
  return yaml ? std::optional(expression_of(yaml)) : std::nullopt;
}

Template template_of(const Yaml::Pointer& yaml) {
  if (yaml->kind != Yaml::Kind::scalar) yaml->where.fail("an argument must be text; put it in double quotes");
  const std::string& text = yaml->text;
  Template parts;
  std::size_t done = 0;
  while (true) {
    const std::size_t at = text.find("${", done);
    if (at == std::string::npos) break;
    const bool escaped = at > done && text[at - 1] == '$';  // $${ stands for a plain ${
    if (escaped) {
      parts.emplace_back(text.substr(done, at - done) + '{');
      done = at + 2;
    } else {
      parts.emplace_back(text.substr(done, at - done));
      const std::size_t end = closing_brace(*yaml, at + 2);
      parts.emplace_back(parse_part(yaml, at + 2, end));
      done = end + 1;
    }
  }
  parts.emplace_back(text.substr(done));
  return parts;
}

bool flag_of(const Yaml& yaml, const std::string& message) {
  const Value value = yaml.to_value();
  if (!cel::is_bool(value)) yaml.where.fail(message);
  return value.as<bool>();
}

Expression name_expression(const std::string& name, const Where& where) {
  return expression_of(std::make_shared<const Yaml>(Yaml{.kind = Yaml::Kind::scalar, .where = where, .text = name}));
}

Assignments assignments_of(const Yaml::Pointer& yaml, const std::string& what, bool variables) {
  Assignments all;
  for (const auto& [key, value] : entries_of(yaml, what))
    all.push_back({variables ? name_of(*key, "a variable") : Name{key->text, key->where}, expression_of(value)});
  return all;
}

std::string canonical_yaml(const Yaml& yaml, bool expressions) {
  if (yaml.kind != Yaml::Kind::list && yaml.kind != Yaml::Kind::map)
    return expressions ? cel::canonical_text(yaml.text) : Value(yaml.text).to_json();
  std::string text;
  for (const Yaml::Pointer& item : yaml.items) {
    Yaml arm = *item;
    std::erase_if(arm.entries, [](const Yaml::Entry& entry) { return entry.key->text == "nodes"; });
    text += (text.empty() ? "" : ", ") + canonical_yaml(arm, expressions);
  }
  for (const auto& [key, value] : yaml.entries)
    text += (text.empty() ? "" : ", ") + key->text + ": " + canonical_yaml(*value, expressions);
  return yaml.kind == Yaml::Kind::list ? '[' + text + ']' : '{' + text + '}';
}

}  // namespace cellflow::detail
