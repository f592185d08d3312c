// Looks up a plan's inputs and outputs, which are sorted by name.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "state/encoding/text.hpp"

namespace cellflow::detail {

// Returns the item called `name`. If there is none, it throws an `Exception` that suggests the nearest name. `what` is
// "input" or "output", for that message.
template <class Exception, class Named>
const Named& find_named(const std::vector<Named>& sorted, std::string_view name, const std::string& workflow,
                        const char* what) {
  // A short list is searched linearly, since a test for equality compares the sizes first and is quicker than ordering.
  constexpr std::size_t few = 4;
  if (sorted.size() <= few) {
    for (const Named& item : sorted) {
      if (item.name == name) return item;
    }
  }
  const auto found =
      std::ranges::lower_bound(sorted, name, {}, [](const Named& item) { return std::string_view(item.name); });
  if (found != sorted.end() && found->name == name) return *found;
  throw Exception(workflow + ": unknown " + what + ' ' + in_quotes(name) + suggestion(name, names_of(sorted)));
}

}  // namespace cellflow::detail
