#pragma once

#include <atomic>
#include <cstddef>

// The atomic type under slots, reclamation, join counters and the flush protocol. A test build names a header in
// CELLFLOW_ATOMIC_HEADER that defines cellflow::detail::Atomic<T>, and so decides how the shipped code interleaves.
#ifdef CELLFLOW_ATOMIC_HEADER
#include CELLFLOW_ATOMIC_HEADER
#else
namespace cellflow::detail {
template <class T>
using Atomic = std::atomic<T>;
}  // namespace cellflow::detail
#endif

namespace cellflow::detail {

inline constexpr std::size_t cache_line = 64;

static_assert(std::atomic<void*>::is_always_lock_free);

}  // namespace cellflow::detail
