// Looks up a plan's inputs and outputs, which are sorted by name.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "state/encoding/text.hpp"

namespace cellflow::detail {

// Throws `Refusal`, with the nearest name, if there is none. `what` is "input" or "output".
template <class Refusal, class Named>
const Named& find_named(const std::vector<Named>& sorted, std::string_view name, const std::string& workflow,
                        const char* what) {
  constexpr std::size_t few = 4;  // comparing sizes first is quicker than ordering
  for (std::size_t i = 0; sorted.size() <= few && i < sorted.size(); ++i) {
    if (sorted[i].name == name) return sorted[i];
  }
  const auto found =
      std::ranges::lower_bound(sorted, name, {}, [](const Named& item) { return std::string_view(item.name); });
  if (found != sorted.end() && found->name == name) return *found;
  throw Refusal(workflow + ": unknown " + what + ' ' + in_quotes(name) + suggestion(name, names_of(sorted)));
}

}  // namespace cellflow::detail
