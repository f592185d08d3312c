#pragma once

#include "runtime/executor/task.hpp"

namespace cellflow::detail {

class Run;

// A task that goes on to `next` once all that the run has written is committed, and holds no thread meanwhile. If the
// store has failed instead, it stops the run first.
Task* after_commit(Run& run, Task& next) noexcept;

}  // namespace cellflow::detail
