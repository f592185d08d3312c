#pragma once

#include <sched.h>

#include <atomic>
#include <cstddef>

// Atomic is the type that slots, reference counts, memory reclamation, join counters and the flush protocol use. A test
// build sets CELLFLOW_ATOMIC_HEADER to a header that defines both Atomic and let_others_run(), which lets the test
// control how threads interleave in the shipped code.
#ifdef CELLFLOW_ATOMIC_HEADER
#include CELLFLOW_ATOMIC_HEADER
#else
namespace cellflow::detail {
template <class T>
using Atomic = std::atomic<T>;

// Call this in a loop that cannot continue until another thread has made a little progress.
inline void let_others_run() noexcept { sched_yield(); }
}  // namespace cellflow::detail
#endif

namespace cellflow::detail {

inline constexpr std::size_t cache_line = 64;

static_assert(std::atomic<void*>::is_always_lock_free);

}  // namespace cellflow::detail
