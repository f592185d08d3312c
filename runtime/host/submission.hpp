#pragma once

#include <atomic>
#include <cellflow/run_handle.hpp>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/executor/dispatcher.hpp"
#include "runtime/host/admission.hpp"
#include "runtime/threads/async_wait.hpp"

namespace cellflow::detail {

// A submitted run: what stands in for its caller until it has ended, and then what its handles read.
//
// Threads: the Dispatcher's, one at a time, take it from waiting to running to ended. Any number use its handles.
class Submission final : public Dispatcher::Client, public std::enable_shared_from_this<Submission> {
 public:
  struct Order {
    std::shared_ptr<const PlanData> plan;
    Inputs inputs;
    RunOptions options;
    std::optional<std::vector<Answer>> answers;  // for a resume
  };

  // Throws the refusals that need no waiting.
  static RunHandle submit(Engine& engine, Order order);

  explicit Submission(Engine& engine);
  ~Submission() override;

  // Acquire: pairs with publish(), so the result may be read without the mutex.
  bool done() const noexcept { return done_.load(std::memory_order_acquire); }
  void wait();
  bool wait_until(Instant time);
  const std::shared_ptr<ResultData>& result() const;
  void cancel() noexcept { halt_.request(StopState::Reason::cancel); }

  // False if the run has ended. Then the callback is left as it is, and is not called.
  bool add_callback(std::function<void(const RunHandle&)>& callback);

 private:
  struct Work;

  bool serve(bool in_arena) noexcept override;
  bool wait_for_places();
  void end() noexcept;
  void publish(Engine& engine) noexcept;

  StopState halt_;
  std::unique_ptr<Work> work_;  // all that refers to the Runtime; null after the end

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<bool> done_{false};
  std::vector<std::function<void(const RunHandle&)>> callbacks_;
  std::vector<std::shared_ptr<AsyncSemaphore>> needs_;  // if a node submitted it, which might then wait for it
  std::shared_ptr<ResultData> result_;
  std::exception_ptr refusal_;
};

}  // namespace cellflow::detail
