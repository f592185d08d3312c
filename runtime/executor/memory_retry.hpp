#pragma once

#include <cellflow/detail/atomic.hpp>
#include <new>

namespace cellflow::detail {

// Calls `action` until it does not throw std::bad_alloc. If it throws that, it must have done nothing. This is for the
// steps without which a run that has begun could never reach its end.
template <class Action>
void once_there_is_memory(Action action) noexcept {
  for (;;) {
    try {
      action();
      return;
    } catch (const std::bad_alloc&) {
      let_others_run();  // they may give memory back
    }
  }
}

}  // namespace cellflow::detail
