#pragma once

#include <memory>
#include <string_view>

namespace re2 {
class RE2;
}

namespace cellflow::detail::cel {

// A regular expression in RE2's syntax.
//
// Threads: any number may match at once.
class Pattern {
 public:
  // Throws Error if `source` is malformed.
  explicit Pattern(std::string_view source);

  // As the constructor, but the thread keeps the patterns that it has lately used. The reference lasts until the
  // thread's next call.
  static const Pattern& cached(std::string_view source);

  const re2::RE2& compiled() const noexcept { return *compiled_; }

  // Returns whether the pattern matches any part of `text`.
  bool matches(std::string_view text) const;

 private:
  std::shared_ptr<const re2::RE2> compiled_;
};

}  // namespace cellflow::detail::cel
