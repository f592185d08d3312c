// Attempts at a node that is one function: on this worker, on the blocking pool, or through a Completion.
#include "runtime/nodes/attempt_task.hpp"

namespace cellflow::detail {
namespace {

class FunctionAttempts final : public AttemptTask {
 public:
  using AttemptTask::AttemptTask;

 private:
  Task* proceed(TaskRunner& worker) noexcept override {
    try {
      if (!begun_ && !(take_resources() && begin())) return nullptr;
    } catch (...) {
      thrown_ = std::current_exception();
    }
    sleeper_.get_up();
    timer_.reset();
    Attempt::Verdict verdict = attempt_ ? attempt_->take_verdict() : Attempt::Verdict();
    attempt_.reset();
    begun_ = false;
    // Also if the function had completed first: an exception is never lost.
    if (thrown_) {
      verdict.end = Attempt::End::error;
      verdict.error = std::exchange(thrown_, nullptr);
    }
    return conclude(worker, std::move(verdict));
  }

  const std::shared_ptr<AsyncSemaphore>& resource(std::size_t index) const {
    if (index < node_.resources.size()) return run().resource(node_.resources[index]);
    Concurrency& own = *policy_.concurrency;
    std::call_once(
        own.made, [&] { own.gate = std::make_shared<AsyncSemaphore>(own.places != 0 ? own.places : run().threads()); });
    return own.gate;
  }

  // These return false once the guard is asleep.

  // In one order for all nodes, so that no two wait for each other.
  bool take_resources() {
    if (!attempt_) attempt_ = make_attempt(*node_.function, node_.arguments);
    while (attempt_->resources() < node_.resources.size() + (policy_.concurrency ? 1 : 0) && !halt().stopped()) {
      Permit& pass = attempt_->queue_for(resource(attempt_->resources()), run());
      if (!sleeper_.wait_at(pass, halt().token())) return false;
      sleeper_.get_up();
    }
    return true;
  }

  bool begin() {
    if (halt().stopped() || place().is_moot()) return true;
    begun_ = true;
    switch (policy_.call) {
      case Policy::Call::blocking: return begin_blocking(*attempt_);
      case Policy::Call::async: return begin_async(*attempt_);
      default: return call_here(*attempt_);
    }
  }

  // This thread is inside the function until it returns, so there is nothing to gain by abandoning it.
  bool call_here(Attempt& attempt) noexcept {
    sleeper_.on_stop(halt().token(), [&attempt] { attempt.request_stop(); });
    attempt.call(policy_.timeout);
    attempt.release_resources();
    return true;
  }

  bool begin_blocking(Attempt& attempt) {
    sleeper_.begin();
    attempt.report_to(sleeper_);
    run().engine().pool().submit(attempt_);
    sleeper_.on_stop(halt().token(), [this, &attempt] {
      run().engine().pool().withdraw(attempt);
      attempt.give_up(Attempt::End::abandoned);
    });
    return sleeper_.fall_asleep();
  }

  bool begin_async(Attempt& attempt) {
    sleeper_.begin();
    attempt.report_to(sleeper_);
    if (policy_.timeout.count() != 0) {
      timer_.emplace(run().engine().timers(), instant_after(policy_.timeout),
                     [&attempt] { attempt.give_up(Attempt::End::timeout); });
    }
    sleeper_.on_stop(halt().token(), [&attempt] { attempt.give_up(Attempt::End::abandoned); });
    thrown_ = attempt.start_async();
    return sleeper_.fall_asleep();
  }

  std::shared_ptr<Attempt> attempt_;
  std::optional<Timer> timer_;
  std::exception_ptr thrown_;
  bool begun_ = false;
};

}  // namespace

std::unique_ptr<NodeTask> make_call_guard(BlockRun& outer, std::uint32_t node) {
  return std::make_unique<FunctionAttempts>(outer, node);
}

}  // namespace cellflow::detail
