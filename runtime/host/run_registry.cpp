#include "runtime/host/run_registry.hpp"

#include <cellflow/runtime.hpp>
#include <thread>

namespace cellflow::detail {

RunRegistry::Registration::~Registration() {
  if (!published_) return;
  // If the pointer is gone, stop_all() is using the StopState, and puts the pointer back when it has finished.
  // Acquire: pairs with that release.
  while (entry_->stop.exchange(nullptr, std::memory_order_acquire) == nullptr) let_others_run();
}

void RunRegistry::refuse() { throw ShuttingDown("the Runtime is shutting down, and starts no new run"); }

// Sequentially consistent: see check_open().
bool RunRegistry::is_empty() const noexcept {
  return submitted_.load(std::memory_order_seq_cst) == 0 && !entries_.any_held();
}

void RunRegistry::stop_all() noexcept {
  entries_.for_each([](Entry& entry) {
    StopState* stop = entry.stop.exchange(nullptr, std::memory_order_acquire);  // Acquire: see let_shutdown_stop_it().
    if (stop == nullptr) return;
    stop->request(StopState::Reason::shutdown);
    entry.stop.store(stop, std::memory_order_release);  // Release: see ~Registration().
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
}

}  // namespace cellflow::detail
