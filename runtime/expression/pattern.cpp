#include "runtime/expression/pattern.hpp"

#include <re2/re2.h>

#include <cellflow/error.hpp>
#include <cstddef>
#include <functional>
#include <map>
#include <string>

namespace cellflow::detail::cel {

Pattern::Pattern(std::string_view source)
    : compiled_(std::make_shared<RE2>(re2::StringPiece(source.data(), source.size()), RE2::Quiet)) {
  if (!compiled_->ok()) throw Error("the regular expression is malformed: " + compiled_->error());
}

const Pattern& Pattern::cached(std::string_view source) {
  constexpr std::size_t most_kept = 256;
  static thread_local std::map<std::string, Pattern, std::less<>> kept;
  const auto found = kept.find(source);
  if (found != kept.end()) return found->second;
  if (kept.size() == most_kept) kept.clear();
  return kept.emplace(source, Pattern(source)).first->second;
}

bool Pattern::matches(std::string_view text) const { return RE2::PartialMatch({text.data(), text.size()}, *compiled_); }

}  // namespace cellflow::detail::cel
