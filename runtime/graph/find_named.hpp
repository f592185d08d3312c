// Looks up a plan's inputs and outputs, which are sorted by name.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "state/encoding/text.hpp"

namespace cellflow::detail {

// Names are short, so this loop is quicker than the call of memcmp() that == makes.
inline bool is_same_name(std::string_view first, std::string_view second) noexcept {
  if (first.size() != second.size()) return false;
  for (std::size_t i = 0; i < first.size(); ++i) {
    if (first[i] != second[i]) return false;
  }
  return true;
}

// This is find_named() for a long list, or for a name that is not there.
template <class Exception, class Named>
[[gnu::noinline]] const Named& search_named(const std::vector<Named>& sorted, std::string_view name,
                                            const std::string& workflow, const char* what) {
  const auto found =
      std::ranges::lower_bound(sorted, name, {}, [](const Named& item) { return std::string_view(item.name); });
  if (found != sorted.end() && found->name == name) return *found;
  throw Exception(workflow + ": unknown " + what + ' ' + in_quotes(name) + suggestion(name, names_of(sorted)));
}

// Returns the item called `name`. If there is none, it throws an `Exception` that suggests the nearest name. `what` is
// "input" or "output", for that message.
template <class Exception, class Named>
inline const Named& find_named(const std::vector<Named>& sorted, std::string_view name, const std::string& workflow,
                               const char* what) {
  // A short list is searched linearly, since a test for equality compares the sizes first and is quicker than ordering.
  constexpr std::size_t few = 4;
  if (sorted.size() <= few) {
    for (const Named& item : sorted) {
      if (is_same_name(item.name, name)) return item;
    }
  }
  return search_named<Exception>(sorted, name, workflow, what);
}

}  // namespace cellflow::detail
