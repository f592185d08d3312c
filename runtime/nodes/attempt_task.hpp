#pragma once

#include <cstdint>
#include <memory>

#include "runtime/nodes/attempt.hpp"
#include "runtime/nodes/node_span.hpp"
#include "runtime/threads/async_wait.hpp"

namespace cellflow::detail {

// The execution of a node that has a Policy: attempts, the waits between them, and the fallback. Nothing is published
// in the node's outputs until it is settled, and each attempt has a span. A subclass makes one attempt.
//
// Threads: one at a time.
class AttemptTask : public NodeTask {
 public:
  AttemptTask(BlockRun& outer, std::uint32_t node);

  Task* start(TaskRunner& worker, Task& parent) noexcept final;
  Task* resume(TaskRunner& worker) noexcept final;

 protected:
  // Goes on with the current attempt, or begins one. At its end it returns one of the next three.
  virtual Task* proceed(TaskRunner& worker) noexcept = 0;

  // Before the node's parent is resumed.
  virtual void settle() noexcept {}

  // The outputs are published.
  Task* succeeded(TaskRunner& worker, SpanNotes* notes) noexcept;
  Task* failed(TaskRunner& worker, Value failure, SpanNotes* notes) noexcept;
  Task* conclude(TaskRunner& worker, Attempt::Verdict verdict) noexcept;

  std::shared_ptr<Attempt> make_attempt(const Function& function, std::span<const Operand> arguments) const;
  std::uint32_t attempt_number() const noexcept;

  Run& run() const noexcept { return outer_.run(); }
  const FrameView& place() const noexcept { return outer_.place(); }
  StopState& halt() const noexcept { return *place().halt; }
  Value current_failure() const noexcept { return detail::current_failure(run().plan(), index_, place()); }

  BlockRun& outer_;
  const std::uint32_t index_;
  const PlanNode& node_;
  const Policy& policy_;
  AsyncWait sleeper_;
  NodeSpan span_;

 private:
  Task* publish(TaskRunner& worker, Attempt::Verdict& verdict) noexcept;
  Task* after_backoff() noexcept;
  Task* fall_back(TaskRunner& worker) noexcept;
  Task* give_up(const Value& failure) noexcept;
  void close_span(TaskRunner& worker, SpanNotes* notes, const Value& failure) const noexcept;

  Task* parent_ = nullptr;
  std::uint64_t attempts_ = 0;  // begun so far
  bool in_attempt_ = false;
  bool falling_back_ = false;
  Value last_failure_;
};

std::unique_ptr<NodeTask> make_call_guard(BlockRun& outer, std::uint32_t node);
std::unique_ptr<NodeTask> make_compound_guard(BlockRun& outer, std::uint32_t node);

}  // namespace cellflow::detail
