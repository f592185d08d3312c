#pragma once

#include <sched.h>

#include <atomic>
#include <cstddef>

// The atomic type under slots, reference counts, reclamation, join counters and the flush protocol. A test build names
// a header in CELLFLOW_ATOMIC_HEADER that defines both names below, and so decides how the shipped code interleaves.
#ifdef CELLFLOW_ATOMIC_HEADER
#include CELLFLOW_ATOMIC_HEADER
#else
namespace cellflow::detail {
template <class T>
using Atomic = std::atomic<T>;

// For a loop that cannot go on until another thread has taken a few more steps.
inline void let_others_run() noexcept { sched_yield(); }
}  // namespace cellflow::detail
#endif

namespace cellflow::detail {

inline constexpr std::size_t cache_line = 64;

static_assert(std::atomic<void*>::is_always_lock_free);

}  // namespace cellflow::detail
