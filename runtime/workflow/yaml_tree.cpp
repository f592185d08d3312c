#include "runtime/workflow/yaml_tree.hpp"

#include <re2/re2.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <sstream>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

using Style = Yaml::Style;

constexpr std::size_t deepest = 100;
constexpr std::size_t heaviest = std::size_t{4} << 20U;
constexpr std::size_t weight_of_a_value = 8;

constexpr const char* tag_cure =
    "YAML reads a leading ! as a tag, and the negation would be lost; put the expression in double quotes";

// yaml-cpp's messages rarely name the cause of an error, so this function guesses the cause from the line. It returns
// advice, or an empty string.
std::string cure_for(std::string_view line) {
  constexpr std::array<std::pair<const char*, const char*>, 9> cures{{
      {R"(^ *\t)", "YAML is indented with spaces, not tabs"},
      {R"(: +!)", tag_cure},
      {R"(\{(.*, *)?[^":]*: *[^"' ][^"]*\.\?)",
       "inside {...}, YAML takes the ? of a.?b for its own; put the expression in double quotes, or use block style"},
      {R"(^[^"]*\?.*: )", "YAML takes the colon of a ? b : c for a key's; put the expression in double quotes"},
      {R"([\[{](.*[^"'])?\$\{)",
       R"(inside [...], YAML takes the braces of ${...} for its own; put that argument in double quotes, as in [echo, "${x}"])"},
      {R"(\{.*: *[^"'\[ ][^"]*\[)",
       "inside {...}, YAML takes an expression's brackets for its own; put the expression in double quotes, or use "
       "block style"},
      {R"(: +(['"].*['"]|\[.*\]|\{.*\}) *[^ ,#\]}])",
       "an expression that starts with a quote, [ or { must be in quotes as a whole, as in \"'a' + b\""},
      {R"(^[^"]*: .*: )", "a value with \": \" in it must be in double quotes"},
      {R"(^ *\x{A0})", "this line is indented with no-break spaces"},
  }};
  for (const auto& [pattern, cure] : cures) {
    if (RE2::PartialMatch({line.data(), line.size()}, pattern)) return cure;
  }
  return "";
}

// Whether the quote at the start of `text` has a closing quote.
bool is_closed(std::string_view text, char quote) noexcept {
  for (std::size_t at = 1; at < text.size(); ++at) {
    const bool escape = quote == '"' ? text[at] == '\\' : text.substr(at, 2) == "''";
    if (!escape && text[at] == quote) return true;
    if (escape) ++at;
  }
  return false;
}

// Builds the tree from the events of yaml-cpp's parser.
class YamlTreeBuilder final : public YAML::EventHandler {
 public:
  explicit YamlTreeBuilder(std::shared_ptr<const SourceFile> file) noexcept : file_(std::move(file)) {}

  const Yaml::Pointer& root() const noexcept { return root_; }

  Where at(const YAML::Mark& mark) const {
    return {file_, std::min(static_cast<std::size_t>(std::max(mark.pos, 0)), file_->text.size())};
  }

 private:
  // A list or a map whose end has not been reached yet.
  struct Open {
    Yaml node;
    YAML::anchor_t anchor;
    bool flow;            // whether it is written with [...] or {...}
    Yaml::Pointer key{};  // the key that is waiting for its value
    std::unordered_set<std::string> keys{};
    std::vector<Yaml::Entry> merged{};  // entries from <<, which count only where the map lacks the key
  };

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}

  // yaml-cpp calls this function for a missing value, for a spelled null, and for a key such as "null". Only the
  // file's text tells the three apart.
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Yaml node = begin(mark, "?", anchor);
    const std::string_view rest = std::string_view(file_->text).substr(node.where.offset);
    const std::string_view word = rest.substr(0, rest.find_first_of(" \t\n,]}:"));
    const bool is_a_key = rest.substr(word.size()).starts_with(':');
    const bool key_is_due = !open_.empty() && open_.back().node.kind == Yaml::Kind::map && !open_.back().key;
    if ((word == "null" || word == "~" || word == "Null" || word == "NULL") && is_a_key == key_is_due) {
      node.kind = is_a_key ? Yaml::Kind::scalar : Yaml::Kind::null;
      node.text = is_a_key ? word : "null";
      node.null_spelling = word;
    } else if (!open_.empty() && open_.back().key) {
      node.where = open_.back().key->where;  // A missing value's mark points at whatever comes next.
    }
    finish(std::move(node), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) at(mark).fail("this alias is inside what it stands for");
    add(found->second);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    Yaml node = begin(mark, tag, anchor);
    const std::string_view rest = std::string_view(file_->text).substr(node.where.offset);
    node.kind = Yaml::Kind::scalar;
    node.text = value;
    node.weight += value.size();
    if (rest.starts_with('"') || rest.starts_with('\'')) {
      node.style = rest[0] == '"' ? Style::double_quoted : Style::single_quoted;
      if (!is_closed(rest, rest[0])) node.where.fail("this quote is never closed");
    } else if (tag == "!") {
      node.style = Style::block;
    }
    finish(std::move(node), anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    open(Yaml::Kind::list, begin(mark, tag, anchor), anchor, style);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    open(Yaml::Kind::map, begin(mark, tag, anchor), anchor, style);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

  // Starts a value at the mark, or after its anchor if it has one. Refuses a tag.
  Yaml begin(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor) const {
    Where where = at(mark);
    const std::string& text = file_->text;
    if (anchor != YAML::NullAnchor && text[where.offset] == '&')
      where.offset = std::min(text.size(), text.find_first_not_of(" \t\n", text.find_first_of(" \t\n", where.offset)));
    if ((tag != "?" && tag != "!") || (tag == "!" && text[where.offset] == '!')) where.fail(tag_cure);
    return {.where = std::move(where), .weight = weight_of_a_value};
  }

  void open(Yaml::Kind kind, Yaml node, YAML::anchor_t anchor, YAML::EmitterStyle::value style) {
    if (open_.size() == deepest) node.where.fail("the file is nested more than " + std::to_string(deepest) + " deep");
    node.kind = kind;
    open_.push_back({.node = std::move(node), .anchor = anchor, .flow = style == YAML::EmitterStyle::Flow});
  }

  void close() {
    Open closed = std::move(open_.back());
    open_.pop_back();
    for (Yaml::Entry& entry : closed.merged) {
      const bool is_new = closed.keys.insert(entry.key->text).second;
      if (is_new) closed.node.entries.push_back(std::move(entry));
    }
    finish(std::move(closed.node), closed.anchor);
  }

  void finish(Yaml node, YAML::anchor_t anchor) {
    const Yaml::Pointer finished = std::make_shared<const Yaml>(std::move(node));
    if (anchor != YAML::NullAnchor) anchors_[anchor] = finished;
    add(finished);
  }

  void add(const Yaml::Pointer& node) {
    if (open_.empty()) {
      if (root_ && node->kind != Yaml::Kind::nothing)
        node->where.fail("a workflow file has one YAML document, and this is a second");
      if (!root_) root_ = node;
      return;
    }
    Open& parent = open_.back();
    parent.node.weight += node->weight;
    parent.node.depth = std::max(parent.node.depth, node->depth + 1);
    if (parent.node.weight > heaviest || parent.node.depth > deepest)
      parent.node.where.fail("with its aliases spelled out, this is too large or too deep for a workflow");
    if (parent.node.kind == Yaml::Kind::list) {
      parent.node.items.push_back(node);
    } else if (parent.key) {
      Yaml::Pointer key = std::exchange(parent.key, nullptr);
      add_entry(parent, {.key = std::move(key), .value = node});
    } else {
      set_key(parent, node);
    }
  }

  static void set_key(Open& map, const Yaml::Pointer& key) {
    if (key->kind != Yaml::Kind::scalar)
      key->where.fail("a key must be text; if this is an expression, put it in double quotes");
    map.key = key;
  }

  static void add_entry(Open& map, Yaml::Entry entry) {
    const Yaml& key = *entry.key;
    const std::string_view after =
        std::string_view(key.where.file->text).substr(key.where.offset).substr(0, key.text.size() + 1);
    if (map.flow && entry.value->kind == Yaml::Kind::nothing && !map.node.entries.empty() && !after.ends_with(':')) {
      map.node.entries.back().value->where.fail(
          "inside {...}, YAML has split this at a comma; put the expression in double quotes, or use block style");
    }
    if (key.text == "<<" && key.style == Style::plain) {
      const std::vector<Yaml::Pointer> sources =
          entry.value->kind == Yaml::Kind::list ? entry.value->items : std::vector{entry.value};
      for (const Yaml::Pointer& source : sources) {
        if (source->kind != Yaml::Kind::map) key.where.fail("<< merges a map, or a list of maps");
        map.merged.insert(map.merged.end(), source->entries.begin(), source->entries.end());
      }
      return;
    }
    const bool is_new = map.keys.insert(key.text).second;
    if (!is_new) key.where.fail("duplicate key " + in_quotes(key.text));
    map.node.entries.push_back(std::move(entry));
  }

  std::shared_ptr<const SourceFile> file_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Yaml::Pointer> anchors_;
  Yaml::Pointer root_;
};

template <class Number>
Value parse_number(const Yaml& scalar) {
  const std::string_view text = std::string_view(scalar.text).substr(scalar.text.starts_with('+') ? 1 : 0);
  Number number = 0;
  if (number_from_chars(text, number).ec != std::errc()) scalar.where.fail("this number is out of range");
  return number;
}

// Converts an unquoted scalar to a bool, a number or a string.
Value plain_value(const Yaml& scalar) {
  static const RE2 boolean("true|True|TRUE|false|False|FALSE");
  static const RE2 padded("[-+]?0[0-9]+");
  static const RE2 integer("[-+]?[0-9]+");
  static const RE2 real(R"([-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?)");
  const std::string& text = scalar.text;
  if (RE2::FullMatch(text, boolean)) return text[0] == 't' || text[0] == 'T';
  if (RE2::FullMatch(text, padded))
    scalar.where.fail(text + " could be a number or a string; put it in quotes, or leave out the leading zeros");
  if (RE2::FullMatch(text, integer)) return parse_number<std::int64_t>(scalar);
  return RE2::FullMatch(text, real) ? parse_number<double>(scalar) : Value(text);
}

}  // namespace

// The file has quotes, escapes and folded lines that `text` lacks, so this searches the file for each letter in turn.
Where Yaml::where_in_text(std::size_t offset) const {
  const std::string& source = where.file->text;
  std::size_t next = where.offset;
  if (style == Style::block) {
    next = source.find('\n', where.offset);
  } else if (style != Style::plain) {
    ++next;  // Skip the opening quote.
  }
  for (std::size_t at = 0; at < text.size() && next != std::string::npos; ++at) {
    if (text[at] == ' ' || text[at] == '\n' || text[at] == '\t') continue;
    next = source.find(text[at], next);
    if (at >= offset || next == std::string::npos) break;
    ++next;
  }
  return next == std::string::npos ? where : Where{where.file, next};
}

Value Yaml::to_value() const {
  if (kind == Yaml::Kind::scalar) return style == Style::plain ? plain_value(*this) : Value(text);
  if (kind == Yaml::Kind::list) {
    List list;
    for (const Pointer& item : items) list.push_back(item->to_value());
    return list;
  }
  if (kind != Yaml::Kind::map) return {};
  Map map;
  for (const Entry& entry : entries) map.set(entry.key->text, entry.value->to_value());
  return map;
}

std::string quotes_cure(const Yaml& scalar) {
  if (scalar.text.find_first_of("'\"") != std::string::npos) return "";
  return "; YAML takes the quotes for its own, so for the string write \"'" + scalar.text + "'\"";
}

Yaml::Pointer parse_yaml(const std::shared_ptr<const SourceFile>& file) {
  YamlTreeBuilder builder(file);
  std::istringstream text(file->text);
  try {
    YAML::Parser parser(text);
    // At a stray comma, yaml-cpp reports empty documents for ever.
    int documents = 0;
    while (parser.HandleNextDocument(builder)) {
      ++documents;
      if (documents == 4)
        Where{file, 0}.fail("this is not YAML; look for a stray comma after a closing bracket or quote");
    }
  } catch (const YAML::Exception& error) {
    const Where where = builder.at(error.mark);
    const bool at_escape =
        error.msg.starts_with(YAML::ErrorMsg::INVALID_ESCAPE) || error.msg == YAML::ErrorMsg::INVALID_HEX;
    const std::string cure = at_escape ? backslash_cure : cure_for(file->line_at(where.offset));
    where.fail(cure.empty() ? "this is not YAML: " + error.msg : cure);
  }
  if (!builder.root() || builder.root()->kind == Yaml::Kind::nothing)
    Where{file, 0}.fail("the file is empty; a workflow needs \"nodes\"");
  return builder.root();
}

}  // namespace cellflow::detail
