#include "runtime/host/run_registry.hpp"

#include <cellflow/runtime.hpp>
#include <thread>

namespace cellflow::detail {

void RunRegistry::refuse() { throw ShuttingDown("the Runtime is shutting down, and starts no new run"); }

std::uint64_t RunRegistry::sum_of(Atomic<std::uint64_t> Entry::* count) const noexcept {
  std::uint64_t sum = 0;
  // Acquire: pairs with the release in add_one(), so a run whose end is seen is seen to have been submitted.
  entries_.for_each([&](const Entry& entry) { sum += (entry.*count).load(std::memory_order_acquire); });
  return sum;
}

// The order matters. If the two sums agree, no submitted run was in flight at any time between them.
bool RunRegistry::is_empty() const noexcept {
  const std::uint64_t ended = sum_of(&Entry::ended);
  return !entries_.any_held() && sum_of(&Entry::submitted) == ended;
}

void RunRegistry::stop_all() noexcept {
  is_stopping_runs_.store(true, std::memory_order_relaxed);  // Relaxed: see is_stopping_runs().
  shared_stop_.request(StopState::Reason::shutdown);
  entries_.for_each([](Entry& entry) {
    entry.hook_of_call.stop();
    entry.hooks_of_submitted.stop_all();
  });
  shutdown_.request_stop();
}

// This polls, so that no run has to check at its end whether somebody is waiting for it.
void RunRegistry::drain(std::chrono::nanoseconds grace) noexcept {
  constexpr std::chrono::microseconds interval{500};
  Phase open = Phase::open;
  phase_.compare_exchange_strong(open, Phase::draining, std::memory_order_seq_cst);  // See check_open().
  const Instant end = instant_after(grace);
  while (!is_empty() && std::chrono::steady_clock::now() < end) std::this_thread::sleep_for(interval);
  // The stop comes before the refusals, so that a node whose nested run is refused counts as cancelled, not as failed.
  stop_all();
  phase_.store(Phase::closed, std::memory_order_seq_cst);  // See check_open().
  while (!is_empty()) {
    stop_all();
    std::this_thread::sleep_for(interval);
  }
}

void RunRegistry::add_to(RuntimeStats& stats) const noexcept {
  entries_.for_each([&](const Entry& entry) { entry.counters.add_to(stats); });
  shared_counters_.add_to(stats);
  // A run can be admitted in one entry and released in another, and this may have seen only the release.
  if (static_cast<std::int64_t>(stats.in_flight) < 0) stats.in_flight = 0;
}

}  // namespace cellflow::detail
