// Attempts at a node that is one function. The function runs on this thread, or on the blocking pool, or ends later
// through a Completion.
#include "runtime/nodes/attempt_task.hpp"

namespace cellflow::detail {
namespace {

// Waits for a node's rate limit. However it leaves the queue, its destructor wakes the node's task.
class RateTicket final : public Waiter {
 public:
  RateTicket(const BlockingPool::Job::Settings& settings, const std::stop_token& stop, const FrameView& view,
             AsyncWait& wait, std::exception_ptr& error) noexcept
      : Waiter(stop, settings.owner, settings.is_urgent), view_(view), wait_(wait), error_(error) {}
  ~RateTicket() override { wait_.wake(); }

 private:
  void depart(Group /*group*/, Place /*place*/) noexcept override {}
  bool is_cut_off() const noexcept override { return view_.is_cut_off(); }
  void turn_away(const std::exception_ptr& error) noexcept override { error_ = error; }

  const FrameView& view_;
  AsyncWait& wait_;
  std::exception_ptr& error_;
};

class FunctionAttempts final : public AttemptTask {
 public:
  using AttemptTask::AttemptTask;

 private:
  Task* proceed(TaskRunner& runner) noexcept override {
    try {
      if (!begun_) {
        if (!take_resources()) return nullptr;
        if (!wait_for_rate_limit()) return nullptr;
        if (!begin()) return nullptr;
      }
    } catch (...) {
      thrown_ = std::current_exception();
    }
    wait_.end();
    timer_.reset();
    Attempt::Verdict verdict = attempt_ ? attempt_->take_verdict() : Attempt::Verdict();
    attempt_.reset();
    has_ticket_ = false;
    begun_ = false;
    // An exception wins even if the function had completed first, so that it is never lost.
    if (thrown_) {
      verdict.end = Attempt::End::error;
      verdict.error = std::exchange(thrown_, nullptr);
    }
    return conclude(runner, std::move(verdict));
  }

  // With a fallback, the node cannot fail.
  void note_retry() noexcept override {
    if (own_semaphore_ != nullptr && !policy_.fallback && !hold_) hold_.emplace(*own_semaphore_);
  }

  void settle() noexcept override { hold_.reset(); }

  // The node's named resources come first. After them comes the semaphore of its own `concurrency`, if it has one.
  const std::shared_ptr<AsyncSemaphore>& resource(std::size_t index) {
    if (index < node_.resources.size()) return run().waits.resource(node_.resources[index]);
    Concurrency& own = *policy_.concurrency;
    std::call_once(own.made, [&] {
      own.semaphore =
          std::make_shared<AsyncSemaphore>(own.permits != 0 ? own.permits : run().threads, own.most_retrying);
    });
    own_semaphore_ = own.semaphore.get();
    return own.semaphore;
  }

  // The functions below return false if this task is now suspended, as AsyncWait describes.

  // All nodes take their resources in the same order, so that no two can wait for each other.
  bool take_resources() {
    if (!attempt_) attempt_ = make_attempt(*node_.function, node_.arguments);
    while (attempt_->resources() < node_.resources.size() + (policy_.concurrency ? 1 : 0) && !stop().stopped()) {
      Permit& permit = attempt_->queue_for(resource(attempt_->resources()), &run());
      if (!wait_.wait_for(permit, stop().token())) return false;
      wait_.end();
    }
    return true;
  }

  // The limit comes after the resources, so that the attempt is counted when it really starts.
  bool wait_for_rate_limit() {
    if (!policy_.route) return true;
    if (!has_ticket_) {
      std::shared_ptr<RequestQueue> queue = run().waits.request_queue(policy_.route);
      if (policy_.makes_requests) {
        attempt_->send_through(std::move(queue));
        return true;
      }
      has_ticket_ = true;
      wait_.begin();
      queue->submit(std::make_shared<RateTicket>(attempt_->settings, stop().token(), view(), wait_, thrown_));
      if (!wait_.suspend()) return false;
    }
    wait_.end();
    if (thrown_) std::rethrow_exception(thrown_);
    return true;
  }

  bool begin() {
    if (stop().stopped() || view().is_cut_off()) return true;
    begun_ = true;
    switch (policy_.call) {
      case Policy::Call::blocking: return begin_blocking(*attempt_);
      case Policy::Call::async: return begin_async(*attempt_);
      default: return call_here(*attempt_);
    }
  }

  // This thread is inside the function until it returns, so there is nothing to gain by abandoning it.
  bool call_here(Attempt& attempt) noexcept {
    wait_.on_stop(stop().token(), [&attempt] { attempt.request_stop(); });
    attempt.call(policy_.timeout);
    attempt.release_resources();
    return true;
  }

  bool begin_blocking(Attempt& attempt) {
    wait_.begin();
    attempt.report_to(wait_);
    run().waits.blocking_pool().submit(attempt_);
    wait_.on_stop(stop().token(), [this, &attempt] {
      run().waits.blocking_pool().withdraw(attempt);
      attempt.give_up(Attempt::End::abandoned);
    });
    return wait_.suspend();
  }

  bool begin_async(Attempt& attempt) {
    wait_.begin();
    attempt.report_to(wait_);
    if (policy_.timeout.count() != 0 && !policy_.makes_requests) {
      timer_.emplace(run().waits.timers(), instant_after(policy_.timeout),
                     [&attempt] { attempt.give_up(Attempt::End::timeout); });
    }
    wait_.on_stop(stop().token(), [&attempt] { attempt.give_up(Attempt::End::abandoned); });
    thrown_ = attempt.start_async();
    return wait_.suspend();
  }

  std::shared_ptr<Attempt> attempt_;
  std::optional<Timer> timer_;
  std::exception_ptr thrown_;
  AsyncSemaphore* own_semaphore_ = nullptr;
  std::optional<AsyncSemaphore::Hold> hold_;
  bool has_ticket_ = false;
  bool begun_ = false;
};

}  // namespace

std::unique_ptr<NodeTask> make_function_attempts(BlockRun& outer, std::uint32_t node) {
  return std::make_unique<FunctionAttempts>(outer, node);
}

}  // namespace cellflow::detail
