#pragma once

#include <atomic>
#include <cellflow/node_context.hpp>
#include <exception>
#include <forward_list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <vector>

#include "runtime/nodes/node_span.hpp"
#include "runtime/requests/request_queue.hpp"
#include "runtime/threads/async_wait.hpp"
#include "runtime/threads/blocking_pool.hpp"

namespace cellflow::detail {

class Pending;

// One call of the function of a node that has a Policy. It has copies of the arguments and shares the run's State, so
// the run can abandon it and go on, or even end, while the function is still at work.
//
// An attempt ends in two stages. It is decided by whichever comes first of a result, a timeout and being abandoned, and
// that wakes the node's task. It releases its resources only when the user's code is done with it, which for an
// abandoned attempt is later.
//
// Threads:  any number, once it has begun.
// Progress: lock-free, for an attempt that ends by itself on a thread that is not the blocking pool's, and has neither
//           resources nor notes for its span. A mutex guards the rest.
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

  // What the attempt's NodeContext tells the function.
  struct Facts {
    std::shared_ptr<const State> state;
    const PlanData* plan;  // the State keeps it alive
    std::uint32_t node;
    Context context;
    std::uint32_t number;
    Value last_failure;
    std::optional<std::uint64_t> inputs_digest;
    CallerData caller_data;
    EventOutput* events;  // null if the run has no callback; may dangle once the node's task has gone on
  };

  Attempt(Facts facts, const Function& function, std::size_t arguments, const FrameView& view, Timers& timers);

  const Facts& facts() const noexcept { return facts_; }
  std::span<const Slot> arguments() const noexcept { return arguments_; }
  const std::stop_token& token() const noexcept { return token_; }
  NodeContext& context() noexcept { return context_; }

  template <class Change>
  void change_notes(Change change) {
    const std::lock_guard lock(mutex_);
    change(notes_);
    has_notes_.store(true, std::memory_order_relaxed);  // Relaxed: the mutex guards the notes.
  }

  // Sends the value as an event, unless the attempt has been decided.
  void emit_value(Value value) noexcept;

  // These five are called before the attempt begins. Different owners take turns at a resource.
  void set_argument(std::size_t position, Value value) noexcept { arguments_[position].publish(std::move(value)); }
  Permit& queue_for(const std::shared_ptr<AsyncSemaphore>& resource, const void* owner);
  std::size_t resources() const noexcept { return permits_.size(); }
  void report_to(AsyncWait& wait) noexcept { wait_ = &wait; }
  void send_through(std::shared_ptr<RequestQueue> queue) noexcept { request_queue_ = std::move(queue); }

  const std::shared_ptr<RequestQueue>& request_queue() const noexcept { return request_queue_; }

  // Keeps a value that an asynchronous function has taken, for as long as the attempt lives.
  const Value& keep(Value taken) { return taken_.emplace_front(std::move(taken)); }

  // Whether the attempt is undecided, and the loop around its node has failed.
  bool is_unwanted() noexcept;

  // An attempt begins in one of three ways: with call(), by being submitted to the blocking pool, or with
  // start_async(). start_async() leaves the timeout to its caller, and returns what the function threw.
  void call(std::chrono::nanoseconds timeout) noexcept;
  std::exception_ptr start_async() noexcept;

  // Each of these returns whether it decided the attempt.
  bool succeed(std::span<Slot> outputs) noexcept;
  bool fail(std::exception_ptr error) noexcept;
  bool give_up(End why) noexcept;

  void request_stop() noexcept { std::stop_source(source_).request_stop(); }
  void release_resources() noexcept;

  // Sequentially consistent: see begin().
  bool decided() const noexcept { return end_.load(std::memory_order_seq_cst) != End::none; }

  // Is for the node's task, once it has been woken or call() has returned.
  Verdict take_verdict() noexcept;

  std::shared_ptr<Pending> pending() const noexcept { return pending_.lock(); }
  const PlanNode& node() const noexcept { return facts_.plan->nodes[facts_.node]; }

 private:
  void work() noexcept override;
  void finish() noexcept override;

  bool begin() noexcept;
  void call_function(Slot* outputs);
  bool decide(End end, List outputs, std::exception_ptr error) noexcept;
  void wake() noexcept;

  const Facts facts_;
  const Function& function_;
  const FrameView& view_;  // may dangle once the attempt is decided
  Timers& timers_;         // may dangle once the function has returned
  std::vector<Slot> arguments_;
  std::forward_list<Value> taken_;
  std::stop_source source_ = make_stop_source();
  const std::stop_token token_ = source_.get_token();
  NodeContext context_{*this};
  AsyncWait* wait_ = nullptr;
  std::shared_ptr<RequestQueue> request_queue_;
  std::weak_ptr<Pending> pending_;
  bool decided_by_call_ = false;
  bool has_resources_ = false;

  // The thread that changes end_ then writes the two members after it, and only then wakes the node's task.
  std::atomic<End> end_{End::none};
  List outputs_;
  std::exception_ptr error_;
  std::atomic<Instant> began_{Instant::min()};

  // The node's task is woken when this reaches 0. It counts the verdict that is still to come, and each event that is
  // being sent, so that the run cannot end under its own callback.
  std::atomic<std::uint32_t> holds_{1};

  std::mutex mutex_;
  std::atomic<bool> has_notes_{false};
  SpanNotes notes_;
  std::vector<std::unique_ptr<Permit>> permits_;
};

// What the copies of one Completion share. When the last copy is gone, this fails an attempt that is still undecided.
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
