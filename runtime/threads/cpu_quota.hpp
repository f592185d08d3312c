#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace cellflow::detail {

// The CPUs that this process's control group may keep busy, rounded up, if any group above it sets a quota. oneTBB
// knows only the affinity mask. Both versions of cgroups are read, under `root`.
std::optional<std::size_t> cpu_quota(const std::string& root = {});

}  // namespace cellflow::detail
