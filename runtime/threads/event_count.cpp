#include "runtime/threads/event_count.hpp"

#include "runtime/threads/futex.hpp"

namespace cellflow::detail {

// Every access in this file is sequentially consistent. The class's comment gives the reason.

bool EventCount::end_round(std::uint32_t round) noexcept {
  std::uint32_t word = word_.load(std::memory_order_seq_cst);
  while ((word | flags) == (round | flags)) {
    const std::uint32_t next_round = (word | flags) + 1;
    if (!word_.compare_exchange_weak(word, next_round, std::memory_order_seq_cst)) continue;
    if ((word & has_sleeper) != 0) wake_sleepers(word_);
    return true;
  }
  return false;
}

void EventCount::wait_for_end_of(std::uint32_t round, Wait how, Clock::time_point end) noexcept {
  if (how == Wait::watch_first) watch_word(word_, round);
  const std::uint32_t asleep = round | has_sleeper;
  std::uint32_t word = round;
  const bool announced = word_.compare_exchange_strong(word, asleep, std::memory_order_seq_cst);
  if (announced || word == asleep) sleep_on_word(word_, asleep, end);
}

}  // namespace cellflow::detail
