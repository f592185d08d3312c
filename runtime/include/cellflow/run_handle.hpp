#pragma once

#include <cellflow/duration.hpp>
#include <cellflow/result.hpp>
#include <chrono>
#include <coroutine>
#include <functional>
#include <memory>
#include <utility>

namespace cellflow {

namespace detail {
class Submission;
}

// A run that was submitted. Copies share it, and it goes on when the last is destroyed. A handle outlives its Runtime.
//
// Threads: any number may call anything at once.
class RunHandle {
 public:
  // There is no move, so no handle is ever empty.
  RunHandle(const RunHandle&) = default;
  RunHandle& operator=(const RunHandle&) = default;

  bool done() const noexcept;
  void wait() const;

  // Both return done().
  bool wait_for(Duration time) const;
  bool wait_until(std::chrono::steady_clock::time_point time) const;

  // Waits. It can be called again, and the Results share one State. If the run could not start, it throws what run()
  // would have thrown.
  Result get() const;

  // As a stop on the run's token. It returns at once, and does nothing to a run that has ended.
  void cancel() const noexcept;

  // Calls `callback` once the run has ended: on one of the Runtime's threads, or here and now if it has already. It
  // should be quick. On the Runtime's threads, what it throws is caught, and counted in RuntimeStats::callback_errors.
  void on_done(std::function<void(const RunHandle&)> callback) const;

  // `co_await handle` gives get(). The coroutine goes on wherever a callback would run.
  bool await_ready() const noexcept { return done(); }
  bool await_suspend(std::coroutine_handle<> waiter) const;
  Result await_resume() const { return get(); }

 private:
  friend class detail::Submission;

  explicit RunHandle(std::shared_ptr<detail::Submission> submission) noexcept : submission_(std::move(submission)) {}

  std::shared_ptr<detail::Submission> submission_;
};

}  // namespace cellflow
