// Runs threads one at a time. Before each atomic operation, and after a load, a seeded choice says which goes on, so a
// seed names an interleaving. Each thread has a vector clock, which says what has happened before its present moment.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

namespace interleaving {

using Work = std::function<void()>;

// The first thread stops before its nth operation, from 0, and stays so until all others have ended.
struct Freeze {
  std::uint64_t at = 0;
  bool happened = false;
  bool blocked_the_others = false;
};

// If all threads that are left are asleep, a wake-up has been lost. They are then woken, so that they can end. In that
// case the first function fails the test, and the second returns true.
void run(std::uint64_t seed, const std::vector<Work>& threads, Freeze* freeze = nullptr);
bool loses_a_wake_up(std::uint64_t seed, const std::vector<Work>& threads, Freeze* freeze = nullptr);

// 0 on a thread that is outside run(), and otherwise a number of that call's own.
std::uint64_t current_run() noexcept;

// These do nothing outside run(). The second is for a thread that waits for another.
void maybe_switch() noexcept;
void give_way() noexcept;

// The rest is for threads inside run().

std::size_t spawn(Work work);
void join(std::size_t thread);

// Neither of these orders any memory.
void sleep_at(const void* address) noexcept;
void wake_all_at(const void* address) noexcept;

std::uint64_t choose(std::uint64_t choices) noexcept;

struct Moment {
  std::size_t thread = 0;
  std::uint32_t time = 0;
};

class Clock {
 public:
  bool includes(Moment moment) const noexcept {
    return moment.thread < times_.size() && moment.time <= times_[moment.thread];
  }
  void learn(const Clock& other);
  Moment tick(std::size_t thread);

 private:
  std::vector<std::uint32_t> times_;
};

Clock& own_clock() noexcept;
Moment now();
inline bool happened_before_now(Moment moment) noexcept { return own_clock().includes(moment); }

}  // namespace interleaving
