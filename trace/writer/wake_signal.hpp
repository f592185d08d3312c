#pragma once

#include <semaphore.h>

#include <cerrno>
#include <chrono>
#include <ctime>

namespace cellflow::detail {

// Wakes one sleeping thread. It is a POSIX semaphore, because posting one takes no lock, and because
// std::counting_semaphore can lose a wake-up in libstdc++ 12.
//
// Threads: any number may call signal(); only one may wait.
class WakeSignal {
 public:
  WakeSignal() noexcept { sem_init(&semaphore_, 0, 0); }
  WakeSignal(const WakeSignal&) = delete;
  WakeSignal& operator=(const WakeSignal&) = delete;
  ~WakeSignal() { sem_destroy(&semaphore_); }

  void signal() noexcept { sem_post(&semaphore_); }

  void wait() noexcept {
    while (sem_wait(&semaphore_) != 0 && errno == EINTR) {
    }
  }

  void wait_until(std::chrono::steady_clock::time_point deadline) noexcept {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(deadline);
    const timespec until{seconds.time_since_epoch().count(), std::chrono::nanoseconds(deadline - seconds).count()};
    sem_clockwait(&semaphore_, CLOCK_MONOTONIC, &until);
  }

  // Discards the signals so far. Call reset() before looking at the work that they announced.
  void reset() noexcept {
    while (sem_trywait(&semaphore_) == 0) {
    }
  }

 private:
  sem_t semaphore_{};
};

}  // namespace cellflow::detail
