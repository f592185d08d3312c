#include "runtime/threads/process_mark.hpp"

#include <pthread.h>

#include <cellflow/error.hpp>
#include <string>

namespace cellflow::detail {

// Relaxed: see the class's comment.
void ProcessMark::set_first() noexcept {
  constexpr auto in_child = [] { generation_counter().fetch_add(1, std::memory_order_relaxed); };
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, in_child);
  generation_.store(this_generation(), std::memory_order_relaxed);
}

void refuse_after_fork(const char* what) {
  throw Error(
      std::string("cannot ") + what +
      " here: the Runtime was made before fork(), and its threads are in the parent process; make a new Runtime "
      "in this one");
}

}  // namespace cellflow::detail
