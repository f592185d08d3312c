// Counts the calls of pthread_mutex_lock(), on which std::mutex and std::condition_variable are built.
#pragma once

namespace support {

// How many mutexes all threads of this process have locked so far.
long locked_mutexes() noexcept;

}  // namespace support
