#pragma once

#include <atomic>
#include <cellflow/run_handle.hpp>
#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/executor/task.hpp"
#include "runtime/host/engine.hpp"
#include "runtime/host/result_data.hpp"
#include "runtime/threads/stop_state.hpp"

namespace cellflow::detail {

// A submitted run. It is the run's first task, which waits for the run's permits and starts it. Once the run has ended,
// it holds what the handles read.
//
// Threads: the Executor's threads, one at a time, take it from waiting to running to ended. Any number use its handles.
class Submission final : public Task, public std::enable_shared_from_this<Submission> {
 public:
  struct Arguments {
    std::shared_ptr<const PlanData> plan;
    Inputs inputs;
    RunOptions options;
    std::optional<std::vector<Answer>> answers;  // set for a resume
  };

  // Throws those refusals that are known without waiting.
  static RunHandle submit(Engine& engine, Arguments arguments);

  explicit Submission(Engine& engine);
  ~Submission() override;

  // Acquire: pairs with the release in publish(), so the result may be read without the mutex.
  bool done() const noexcept { return done_.load(std::memory_order_acquire); }
  void wait();
  bool wait_until(Instant time);
  const std::shared_ptr<ResultData>& result() const;
  void cancel() noexcept { stop_.request(StopState::Reason::cancel); }

  // Returns false if the run has ended. The callback is then left as it is, and is not called.
  bool add_callback(std::function<void(const RunHandle&)>& callback);

 private:
  struct InFlight;

  void start() noexcept;
  Task* resume(TaskRunner& runner) noexcept override;
  bool wait_for_permits();
  void end() noexcept;
  void publish(Counters& counters) noexcept;

  StopState stop_;
  std::unique_ptr<InFlight> in_flight_;  // all that refers to the Runtime; null once the run has ended

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<bool> done_{false};
  std::vector<std::function<void(const RunHandle&)>> callbacks_;
  std::vector<std::shared_ptr<AsyncSemaphore>> needs_;  // set if a node submitted the run, and so might wait for it
  std::shared_ptr<ResultData> result_;
  std::exception_ptr refusal_;
};

}  // namespace cellflow::detail
