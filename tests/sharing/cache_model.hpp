// Counts how often a write takes a cache line away from another thread, as if each had a core of its own.
//
// Code that is compiled for ThreadSanitizer calls a function at every access. This program defines those itself, in
// place of the sanitizer's library. So it sees our libraries, but not the insides of oneTBB or the allocator.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>

namespace sharing {

// By the line's address.
std::map<std::uintptr_t, std::size_t> invalidations_during(const std::function<void()>& work);

}  // namespace sharing
