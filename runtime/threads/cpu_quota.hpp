#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace cellflow::detail {

// Returns how many CPUs this process may keep busy, rounded up, if its control group or one above that sets a quota.
// oneTBB knows only the affinity mask. Both versions of cgroups are read. Tests give a `root` in place of "/".
std::optional<std::size_t> cpu_quota(const std::string& root = {});

}  // namespace cellflow::detail
