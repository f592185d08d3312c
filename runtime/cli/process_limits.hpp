// The signals and the descriptors of the whole process, which a program may touch and a library may not.
#pragma once

#include <cstddef>

#include "runtime/records/descriptor.hpp"

namespace cellflow::detail {

// Before any thread starts, so that all have them blocked and they arrive here.
Descriptor catch_signals();

// One that has arrived, or 0.
int take_signal(const Descriptor& signals) noexcept;

// Raises the limit on open files, as far as it may.
void make_room_for(std::size_t processes) noexcept;

}  // namespace cellflow::detail
