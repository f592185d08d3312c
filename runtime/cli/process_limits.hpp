// Changes the signals and the descriptor limit of the whole process. A program may do that, but a library may not.
#pragma once

#include <cstddef>

#include "runtime/records/descriptor.hpp"

namespace cellflow::detail {

// Blocks the signals that end a run, and returns a descriptor from which they can be read. Call it before any thread
// starts, so that every thread inherits the blocked signals.
Descriptor catch_signals();

// Returns a signal that has arrived, or 0 if none has.
int take_signal(const Descriptor& signals) noexcept;

// Raises the limit on open files to what child processes and connections need, as far as the hard limit allows.
void make_room_for(std::size_t processes, std::size_t connections) noexcept;

}  // namespace cellflow::detail
