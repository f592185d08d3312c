#pragma once

#include <cstdint>
#include <memory>

#include "runtime/nodes/attempt.hpp"
#include "runtime/nodes/failures.hpp"
#include "runtime/nodes/node_span.hpp"
#include "runtime/threads/async_wait.hpp"

namespace cellflow::detail {

// Executes a node that has a Policy: its attempts, the waits between them, and the fallback. Each attempt has a span,
// and only the last one publishes anything in the node's outputs. A subclass says how one attempt is made.
//
// Threads: one at a time.
class AttemptTask : public NodeTask {
 public:
  AttemptTask(BlockRun& outer, std::uint32_t node);

  Task* start(TaskRunner& runner, Task& parent) noexcept final;
  Task* resume(TaskRunner& runner) noexcept final;

 protected:
  // Begins an attempt, or goes on with the current one. When the attempt is over, it returns what succeeded(), failed()
  // or conclude() returns.
  virtual Task* proceed(TaskRunner& runner) noexcept = 0;

  // Is called when an attempt has failed, and another will follow.
  virtual void note_retry() noexcept {}

  // Is called after the last attempt, before the node's parent is resumed.
  virtual void settle() noexcept {}

  // succeeded() expects the outputs to be published already. conclude() publishes those of the verdict.
  Task* succeeded(TaskRunner& runner, SpanNotes* notes) noexcept;
  Task* failed(TaskRunner& runner, Value failure, SpanNotes* notes) noexcept;
  Task* conclude(TaskRunner& runner, Attempt::Verdict verdict) noexcept;

  std::shared_ptr<Attempt> make_attempt(const Function& function, std::span<const Operand> arguments) const;
  std::uint32_t attempt_number() const noexcept;

  const ActiveRun& run() const noexcept { return outer_.run(); }
  const FrameView& view() const noexcept { return outer_.view(); }
  StopState& stop() const noexcept { return *view().stop; }
  Value current_failure() const noexcept { return detail::current_failure(run().plan, index_, view()); }

  BlockRun& outer_;
  const std::uint32_t index_;
  const PlanNode& node_;
  const Policy& policy_;
  AsyncWait wait_;
  NodeSpan span_;

 private:
  Task* publish(TaskRunner& runner, Attempt::Verdict& verdict) noexcept;
  Task* after_backoff() noexcept;
  Task* fall_back(TaskRunner& runner) noexcept;
  Task* give_up(const Value& failure) noexcept;
  void close_span(TaskRunner& runner, SpanNotes* notes, const Value& failure) const noexcept;

  Task* parent_ = nullptr;
  std::uint64_t attempts_ = 0;  // how many have begun
  bool in_attempt_ = false;
  bool falling_back_ = false;
  Value last_failure_;
};

std::unique_ptr<NodeTask> make_function_attempts(BlockRun& outer, std::uint32_t node);
std::unique_ptr<NodeTask> make_compound_attempts(BlockRun& outer, std::uint32_t node);

}  // namespace cellflow::detail
