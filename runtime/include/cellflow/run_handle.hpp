#pragma once

#include <cellflow/duration.hpp>
#include <cellflow/result.hpp>
#include <chrono>
#include <coroutine>
#include <functional>
#include <memory>
#include <string>
#include <utility>

namespace cellflow {

namespace detail {
class Submission;
}

// A handle to a run that was submitted. Copies refer to the same run, and the run continues even if every handle is
// destroyed. A handle may outlive its Runtime.
//
// Threads: any number may call anything at once.
class RunHandle {
 public:
  // A handle is copied and never moved, so it is never empty.
  RunHandle(const RunHandle&) = default;
  RunHandle& operator=(const RunHandle&) = default;

  bool done() const noexcept;
  void wait() const;

  // Both functions wait until the run ends or the time is up, and return done().
  bool wait_for(Duration time) const;
  bool wait_until(std::chrono::steady_clock::time_point time) const;

  // Waits for the run to end, and returns its Result. It can be called again, and all the Results share one State. If
  // the run could not start, it throws what run() would have thrown.
  Result get() const;

  // These two are for a durable run, and throw Error for any other. wait_until_saved() returns once the request is
  // committed, so that recover() would find it after a crash. It throws TraceError if that has failed.
  const std::string& request_id() const;
  void wait_until_saved() const;

  // Cancels the run, as a stop request on its token would. It returns at once, and does nothing if the run has ended.
  void cancel() const noexcept;

  // Calls `callback` on one of the Runtime's threads once the run has ended. If the run has already ended, the calling
  // thread runs the callback at once. The callback should be quick. On the Runtime's threads, an exception from the
  // callback is caught, and counted in RuntimeStats::callback_errors.
  void on_done(std::function<void(const RunHandle&)> callback) const;

  // `co_await handle` gives the result of get(). The coroutine resumes on the thread where a callback would run.
  bool await_ready() const noexcept { return done(); }
  bool await_suspend(std::coroutine_handle<> waiter) const;
  Result await_resume() const { return get(); }

 private:
  friend class detail::Submission;

  explicit RunHandle(std::shared_ptr<detail::Submission> submission) noexcept : submission_(std::move(submission)) {}

  std::shared_ptr<detail::Submission> submission_;
};

}  // namespace cellflow
