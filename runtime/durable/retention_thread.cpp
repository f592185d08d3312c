#include "runtime/durable/retention_thread.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "runtime/durable/pruning.hpp"
#include "state/cells/span_log.hpp"
#include "trace/writer/quiet_thread.hpp"

namespace cellflow::detail {

RetentionThread::RetentionThread(Durability& durable, const Retention& retention)
    : durable_(durable), retention_(retention), thread_(start_quiet_thread("cellflow-prune", [this] { work(); })) {}

RetentionThread::~RetentionThread() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  stop_.notify_one();
  thread_.join();
}

void RetentionThread::throw_if_failed() {
  const std::lock_guard lock(mutex_);
  const std::exception_ptr failure = std::exchange(failure_, nullptr);
  try {
    if (failure) std::rethrow_exception(failure);
  } catch (...) {
    throw TraceError("the retention could not be kept: " + current_exception_message());
  }
}

bool RetentionThread::is_too_large() const {
  return retention_.max_bytes != 0 && durable_.for_reading().store().bytes() > retention_.max_bytes;
}

void RetentionThread::prune() {
  const Time now = Time::clock::now();
  const std::chrono::nanoseconds max_age = retention_.max_age.nanoseconds();
  const bool has_age = max_age.count() > 0 && max_age < now.time_since_epoch();
  if (!has_age && !is_too_large()) return;
  std::optional<Time> oldest = prune_before(durable_.for_writing(), has_age ? now - max_age : Time());
  while (oldest && *oldest < now && is_too_large()) {
    // The cutoff assumes that the bytes are spread evenly over time. It aims a little below the limit, so that the
    // next check finds room.
    const double wanted_bytes = 0.9 * static_cast<double>(retention_.max_bytes);
    const double excess = 1 - (wanted_bytes / static_cast<double>(durable_.for_reading().store().bytes()));
    const auto span_to_delete = std::chrono::ceil<Time::duration>((now - *oldest) * std::clamp(excess, 0.1, 0.5));
    oldest = prune_before(durable_.for_writing(), *oldest + span_to_delete);
  }
}

// Pruning reads every run and session, so a large store is pruned for at most a tenth of the time. But deleting takes
// longer the more has gathered, so the rest is cut short before the store gets far beyond its retention.
bool RetentionThread::is_due() const {
  const auto rested = std::chrono::steady_clock::now() - last_.end;
  const std::chrono::nanoseconds max_age = retention_.max_age.nanoseconds();
  if (rested >= 9 * last_.time) return true;
  if (max_age.count() != 0 && rested >= max_age / 2) return true;
  return retention_.max_bytes != 0 &&
         durable_.for_reading().store().bytes() > last_.bytes_left + (retention_.max_bytes / 4);
}

void RetentionThread::prune_if_due() noexcept {
  try {
    const auto start = std::chrono::steady_clock::now();
    if (!is_due()) return;
    prune();
    const auto end = std::chrono::steady_clock::now();
    last_ = {.end = end, .time = end - start, .bytes_left = durable_.for_reading().store().bytes()};
  } catch (...) {
    const std::lock_guard lock(mutex_);
    failure_ = std::current_exception();
  }
}

void RetentionThread::work() noexcept {
  using namespace std::chrono_literals;
  const auto interval_by_age = std::clamp<std::chrono::nanoseconds>(retention_.max_age.nanoseconds() / 20, 10ms, 1min);
  const std::chrono::nanoseconds interval = retention_.max_bytes != 0 ? 250ms : interval_by_age;
  for (;;) {
    prune_if_due();
    std::unique_lock lock(mutex_);
    if (stop_.wait_for(lock, interval, [&] { return stopping_; })) return;
  }
}

}  // namespace cellflow::detail
