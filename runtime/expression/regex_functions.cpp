// The functions of CEL's regex namespace.
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "runtime/expression/functions.hpp"
#include "runtime/expression/operators.hpp"
#include "runtime/expression/pattern.hpp"
#include "runtime/text/characters.hpp"

namespace cellflow::detail::cel {
namespace {

using Style = Builtin::Style;

// Steps through the matches of a pattern. An empty match right after another match does not count.
class Matches {
 public:
  Matches(const RE2& pattern, std::string_view text) noexcept
      : pattern_(pattern),
        text_(text.empty() ? "" : text),  // RE2 takes a null pointer for a group that has not matched.
        count_(std::min(pattern.NumberOfCapturingGroups() + 1, most_groups)) {}

  bool next() {
    while (from_ <= text_.size()) {
      if (!pattern_.Match({text_.data(), text_.size()}, from_, text_.size(), RE2::UNANCHORED, groups_.data(), count_))
        return false;
      const bool touches_last = groups_[0].empty() && start() == end_of_last_;
      end_of_last_ = end();
      from_ = groups_[0].empty() ? next_character(text_, end()) : end();
      if (!touches_last) return true;
    }
    return false;
  }

  std::size_t start() const noexcept { return static_cast<std::size_t>(groups_[0].data() - text_.data()); }
  std::size_t end() const noexcept { return start() + groups_[0].size(); }

  // Returns the pattern's one group, or the whole match if it has none.
  std::string_view extracted() const noexcept {
    const re2::StringPiece& part = groups_[count_ == 1 ? 0 : 1];
    return {part.data(), part.size()};
  }

  bool has_empty_group() const noexcept { return count_ > 1 && groups_[1].empty(); }

  void append_replacement(std::string& out, const re2::StringPiece& replacement) const {
    pattern_.Rewrite(&out, replacement, groups_.data(), count_);
  }

 private:
  static constexpr int most_groups = 10;  // A replacement can name the groups 0 to 9.

  const RE2& pattern_;
  const std::string_view text_;
  const int count_;
  std::array<re2::StringPiece, most_groups> groups_;
  std::size_t from_ = 0;
  std::size_t end_of_last_ = SIZE_MAX;
};

const RE2& pattern_to_extract(std::string_view source) {
  const RE2& pattern = Pattern::cached(source).compiled();
  if (pattern.NumberOfCapturingGroups() > 1)
    throw Error("a pattern to extract may have only one group; write (?:...) for the others");
  return pattern;
}

Value extract(const Arguments& args) {
  Matches matches(pattern_to_extract(args.text(1)), args.text(0));
  return matches.next() && !matches.has_empty_group() ? some(matches.extracted()) : none();
}

Value extract_all(const Arguments& args) {
  Matches matches(pattern_to_extract(args.text(1)), args.text(0));
  List found;
  while (matches.next()) {
    check_list_size(found.size() + 1);
    if (!matches.has_empty_group()) found.emplace_back(matches.extracted());
  }
  return found;
}

Value replace_matches(const Arguments& args) {
  const std::string_view text = args.text(0);
  const RE2& pattern = Pattern::cached(args.text(1)).compiled();
  const re2::StringPiece replacement(args.text(2).data(), args.text(2).size());
  if (std::string problem; !pattern.CheckRewriteString(replacement, &problem))
    throw Error("the replacement is malformed: " + problem);
  const std::int64_t most = args.size() > 3 && args.integer(3) >= 0 ? args.integer(3) : INT64_MAX;
  const auto most_references = static_cast<std::size_t>(std::ranges::count(args.text(2), '\\'));
  Matches matches(pattern, text);
  std::string out;
  std::size_t done = 0;
  for (std::int64_t count = 0; count < most && matches.next(); ++count) {
    check_text_size(out.size() + (most_references * (matches.end() - matches.start())));
    out += text.substr(done, matches.start() - done);
    matches.append_replacement(out, replacement);
    done = matches.end();
  }
  out += text.substr(done);
  return out;
}

void check_pattern(std::size_t index, const Value& argument) {
  if (index == 1) Pattern::cached(to_text(argument, "a pattern"));
}

void check_pattern_to_extract(std::size_t index, const Value& argument) {
  if (index == 1) pattern_to_extract(to_text(argument, "a pattern"));
}

constexpr std::array regex_builtins{
    Builtin{"regex.extract", Style::function, 2, 2, extract, Shape::optional, check_pattern_to_extract},
    Builtin{"regex.extractAll", Style::function, 2, 2, extract_all, Shape::other, check_pattern_to_extract},
    Builtin{"regex.replace", Style::function, 3, 4, replace_matches, Shape::other, check_pattern},
};

}  // namespace

std::span<const Builtin> regex_functions() noexcept { return regex_builtins; }

}  // namespace cellflow::detail::cel
