#include "runtime/executor/thread_count.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>

#include <algorithm>

#include "runtime/threads/cpu_quota.hpp"

namespace cellflow::detail {

// An arena wider than the host's limit would run narrow anyway, and oneTBB would print a warning.
std::size_t threads_in_force(std::size_t wanted) {
  const std::size_t limit = tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
  if (wanted != 0) return std::min(wanted, limit);
  const auto cpus = static_cast<std::size_t>(tbb::info::default_concurrency());
  return std::min({cpus, cpu_quota().value_or(limit), limit});
}

}  // namespace cellflow::detail
