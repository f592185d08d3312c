#pragma once

#include <cstddef>

namespace cellflow::detail {

// The number of threads that a Runtime gets when it asks for `wanted`. Zero asks for the CPUs that the process may
// use, within its container's quota. oneTBB's limit for the process caps the result.
std::size_t threads_in_force(std::size_t wanted = 0);

}  // namespace cellflow::detail
