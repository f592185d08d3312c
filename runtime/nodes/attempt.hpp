#pragma once

#include <cellflow/node_context.hpp>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/nodes/node_span.hpp"
#include "runtime/threads/async_wait.hpp"
#include "runtime/threads/blocking_pool.hpp"

namespace cellflow::detail {

class Pending;

// One call of the function of a node that has a Policy. It has copies of the arguments and shares the run's State, so
// the run can abandon it and go on, or end, while the function is still at work.
//
// It has two ends. The first of a result, a timeout and an abandon() decides it, and wakes the scheduler. And it holds
// its resources until the user's code has let go, which for an abandoned attempt is later.
//
// Threads:  any number, once it has begun.
// Progress: a mutex.
class Attempt final : public BlockingPool::Job, public std::enable_shared_from_this<Attempt> {
 public:
  enum class End : std::uint8_t { none, value, error, timeout, abandoned };

  struct Verdict {
    End end = End::none;
    List outputs{};
    std::exception_ptr error{};
    SpanNotes notes{};
    std::optional<Instant> began{};
  };

  // What its NodeContext tells.
  struct Facts {
    std::shared_ptr<ResultData> run;
    std::uint32_t node;
    Context context;
    std::uint32_t number;
    Value last_failure;
    std::optional<std::uint64_t> inputs_digest;
  };

  Attempt(Facts facts, const Function& function, std::span<const Operand> arguments, const FrameView& place,
          Timers& timers);

  const Facts& facts() const noexcept { return facts_; }
  std::span<const Slot> arguments() const noexcept { return arguments_; }
  const std::stop_token& token() const noexcept { return token_; }
  NodeContext& context() noexcept { return context_; }

  template <class Change>
  void change_notes(Change change) {
    const std::lock_guard lock(mutex_);
    change(verdict_.notes);
  }

  // Before it begins.
  Permit& queue_for(const std::shared_ptr<AsyncSemaphore>& resource, const Run& run);
  std::size_t resources() const noexcept { return passes_.size(); }
  void report_to(AsyncWait& sleeper) noexcept { sleeper_ = &sleeper; }

  // One of three ways to begin: call(), submitting it to the pool, or start_async(). The last leaves the timing to
  // the scheduler, and returns what the function threw.
  void call(std::chrono::nanoseconds timeout) noexcept;
  std::exception_ptr start_async() noexcept;

  // Each returns whether it decided the attempt.
  bool succeed(std::span<Slot> outputs) noexcept;
  bool fail(std::exception_ptr error) noexcept;
  bool give_up(End why) noexcept;

  void request_stop() noexcept { std::stop_source(source_).request_stop(); }
  void release_resources() noexcept;

  bool decided() noexcept {
    const std::lock_guard lock(mutex_);
    return verdict_.end != End::none;
  }
  Verdict take_verdict() noexcept;

  std::shared_ptr<Pending> pending() const noexcept { return pending_.lock(); }
  const PlanNode& node() const noexcept { return facts_.run->plan->nodes[facts_.node]; }

 private:
  void work() noexcept override;
  void finish() noexcept override;

  bool begin() noexcept;
  void call_function(Slot* outputs);
  bool decide(End end, List outputs, std::exception_ptr error) noexcept;
  void wake() const noexcept;

  const Facts facts_;
  const Function& function_;
  const FrameView& place_;  // not used once the attempt is decided
  Timers& timers_;          // not used once the function has returned
  std::vector<Slot> arguments_;
  std::stop_source source_ = make_stop_source();
  const std::stop_token token_ = source_.get_token();
  NodeContext context_{*this};
  AsyncWait* sleeper_ = nullptr;
  std::weak_ptr<Pending> pending_;
  bool decided_by_call_ = false;

  std::mutex mutex_;
  Verdict verdict_;
  std::vector<std::unique_ptr<Permit>> passes_;
};

// What the copies of one Completion share.
class Pending {
 public:
  explicit Pending(std::shared_ptr<Attempt> attempt) noexcept : attempt_(std::move(attempt)) {}
  Pending(const Pending&) = delete;
  Pending& operator=(const Pending&) = delete;
  ~Pending();

  Attempt& attempt() const noexcept { return *attempt_; }

 private:
  std::shared_ptr<Attempt> attempt_;
};

}  // namespace cellflow::detail
