#include "runtime/host/run_registry.hpp"

#include <cellflow/runtime.hpp>
#include <thread>

namespace cellflow::detail {

RunRegistry::Registration::~Registration() {
  // Acquire: pairs with stop_all(), which has finished with the StopState once it has put it back.
  while (shown_ && desk_->halt.exchange(nullptr, std::memory_order_acquire) == nullptr) let_others_run();
}

void RunRegistry::refuse() { throw ShuttingDown("the Runtime is shutting down, and starts no new run"); }

// Sequentially consistent: see check_open().
bool RunRegistry::is_empty() const noexcept {
  return submitted_.load(std::memory_order_seq_cst) == 0 && !desks_.any_held();
}

void RunRegistry::stop_all() noexcept {
  desks_.for_each([](Entry& desk) {
    StopState* halt = desk.halt.exchange(nullptr, std::memory_order_acquire);  // Acquire: see let_shutdown_stop_it().
    if (halt == nullptr) return;
    halt->request(StopState::Reason::shutdown);
    desk.halt.store(halt, std::memory_order_release);  // Release: see ~Registration().
  });
  shutdown_.request_stop();
}

// It polls, so that no run has to look at whether somebody is waiting for its end.
void RunRegistry::drain(std::chrono::nanoseconds grace) noexcept {
  constexpr std::chrono::microseconds interval{500};
  Phase open = Phase::open;
  phase_.compare_exchange_strong(open, Phase::draining, std::memory_order_seq_cst);  // See check_open().
  for (const Instant end = instant_after(grace); !is_empty() && std::chrono::steady_clock::now() < end;)
    std::this_thread::sleep_for(interval);
  stop_all();  // first, so that a node whose nested run is refused has been cancelled, and has not failed
  phase_.store(Phase::closed, std::memory_order_seq_cst);  // See check_open().
  for (; !is_empty(); std::this_thread::sleep_for(interval)) stop_all();
}

void RunRegistry::add_to(RuntimeStats& stats) const noexcept {
  desks_.for_each([&](const Entry& desk) { desk.counters.add_to(stats); });
  shared_counters_.add_to(stats);
}

}  // namespace cellflow::detail
