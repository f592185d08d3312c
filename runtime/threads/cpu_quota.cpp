#include "runtime/threads/cpu_quota.hpp"

#include <algorithm>
#include <cstdint>
#include <fstream>

namespace cellflow::detail {
namespace {

// A group without a quota says "max" in version 2 of cgroups, and -1 in version 1.
std::optional<std::size_t> quota_in(const std::string& folder, bool version_2) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (version_2) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<std::size_t>(((quota - 1) / period) + 1);
}

}  // namespace

std::optional<std::size_t> cpu_quota(const std::string& root) {
  std::optional<std::size_t> lowest;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is "id:controllers:path", with no controllers in version 2.
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path)) {
    const bool version_2 = controllers.empty();
    if (!version_2 && (',' + controllers + ',').find(",cpu,") == std::string::npos) continue;
    const std::string mount = root + (version_2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // The search goes up to the mount itself. In a container that is the container's own group, whatever the path says.
    for (;;) {
      const std::optional<std::size_t> quota = quota_in(mount + path, version_2);
      if (quota) lowest = std::min(*quota, lowest.value_or(*quota));
      const std::size_t last_slash = path.rfind('/');
      if (last_slash == std::string::npos) break;
      path.resize(last_slash);
    }
  }
  return lowest;
}

}  // namespace cellflow::detail
