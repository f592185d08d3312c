// A race runs its arms at once, in the outer frame. Each has a StopState of its own, so that the losers can be
// cancelled.
#include <atomic>
#include <deque>
#include <span>

#include "runtime/nodes/compound_task.hpp"
#include "runtime/threads/async_wait.hpp"
#include "runtime/threads/join_counter.hpp"

namespace cellflow::detail {
namespace {

// Threads:  the arms, each on one thread at a time. The last to end resumes the race.
// Progress: wait-free, apart from spawning, timers and stop callbacks.
class Race final : public CompoundTask {
 public:
  using CompoundTask::CompoundTask;

  Task* resume(TaskRunner& runner) noexcept override {
    Value failure;
    try {
      if (begin()) return start_arms(runner);
      failure = publish_winner();
    } catch (...) {
      failure = current_failure();
    }
    arms_.clear();
    // A frame that is used again is cleared only after a failure, and the losers' slots hold theirs.
    if (!outer_view().retained) {
      for (Slot& slot : std::span(outer_view().slots + node().first_slot, outer_view().slots + node().first_output))
        slot.clear();
    }
    return failure.is_null() ? succeed(runner) : fail(runner, failure);
  }

 private:
  class Arm final : public Task {
   public:
    Arm(Race& race, std::uint32_t position)
        : race_(race),
          position_(position),
          stop_(race.stop().token()),
          delay_end_(race.stop().token()),
          view_(race.outer_view()),
          block_(race.run(), race.block(position), view_),
          wait_([this] { race_.run().tasks.post(*this); }) {
      view_.stop = &stop_;
      stop_.follow(race.stop());
      earlier_arms_.reset(position);
      if (delay().count() == 0) return;
      start_time_ = instant_after(delay());
      delay_end_.follow(stop_);
    }

    Task* resume(TaskRunner& runner) noexcept override {
      if (phase_ == Phase::waiting) {
        phase_ = Phase::starting;
        if (delay().count() != 0 && !wait_for_delay()) return nullptr;
      }
      if (phase_ == Phase::starting) {
        phase_ = Phase::running;
        wait_.end();
        // An arm without nodes would not notice a stop, and could win before its time.
        if (failure_.is_null() && stop_.stopped())
          failure_ = detail::cancellation(race_.run().plan, race_.index(), view_);
        Task* const inner = failure_.is_null() ? block_.start(runner, *this, race_.span_id()) : nullptr;
        if (inner != nullptr) return inner;
      }
      if (failure_.is_null() && block_.failed()) failure_ = block_.first_failure();
      return race_.note_end(*this);
    }

    void cancel() noexcept { stop_.request(StopState::Reason::lost_race); }

    void note_earlier_failure() noexcept {
      if (earlier_arms_.arrive()) delay_end_.request(StopState::Reason::cancel);
    }

    std::uint32_t position() const noexcept { return position_; }
    const Value& failure() const noexcept { return failure_; }

   private:
    enum class Phase : std::uint8_t { waiting, starting, running };

    std::chrono::nanoseconds delay() const noexcept { return race_.compound().delays[position_]; }

    // Returns false if this task is now suspended.
    bool wait_for_delay() noexcept {
      try {
        return wait_.wait_until(race_.run().waits.timers(), start_time_, delay_end_.token());
      } catch (...) {
        failure_ = race_.current_failure();
        return true;
      }
    }

    Race& race_;
    const std::uint32_t position_;
    StopState stop_;
    StopState delay_end_;  // is stopped to end the delay early
    FrameView view_;
    BlockRun block_;
    AsyncWait wait_;
    JoinCounter earlier_arms_;  // those that have not failed
    Instant start_time_;
    Phase phase_ = Phase::waiting;
    Value failure_;
  };

  // A StopState can be stopped only once, so each execution has new arms.
  Task* start_arms(TaskRunner& runner) {
    const auto count = static_cast<std::uint32_t>(compound().blocks.size());
    for (std::uint32_t position = 0; position < count; ++position) arms_.emplace_back(*this, position);
    winner_.store(nullptr, std::memory_order_relaxed);  // Relaxed: see note_end().
    running_.reset(count);
    for (std::uint32_t position = 1; position < count; ++position) runner.spawn(arms_[position]);
    return &arms_.front();
  }

  Task* note_end(Arm& ended) noexcept {
    const Arm* none = nullptr;
    if (!ended.failure().is_null()) {
      for (std::size_t later = ended.position() + 1; later < arms_.size(); ++later) arms_[later].note_earlier_failure();
      // Relaxed: the exchange only chooses the winner. The join counter orders its results.
    } else if (winner_.compare_exchange_strong(none, &ended, std::memory_order_relaxed)) {
      for (Arm& arm : arms_) {
        if (&arm != &ended) arm.cancel();
      }
    }
    return running_.arrive() ? this : nullptr;
  }

  // Returns null, or the race's failure if there is no winner.
  Value publish_winner() {
    const Arm* const winner = winner_.load(std::memory_order_relaxed);  // Relaxed: see note_end().
    if (winner == nullptr) return failure_of_all();
    const Block& arm = block(winner->position());
    List outputs = results_of(arm, arm.results.size());
    // Another arm could win the next time, so a resume must find the result itself.
    if (Recorder* recorder = run().recorder)
      recorder->record(index(), outer_view(), node().has_value ? outputs : List(1));
    publish_all(std::move(outputs));
    return {};
  }

  // An arm that a stop has ended might have won, so the race is then cancelled rather than failed.
  Value failure_of_all() const noexcept {
    for (const Arm& arm : arms_) {
      if (read<Failure>(arm.failure()).kind() == Failure::Kind::cancelled) return arm.failure();
    }
    return arms_.front().failure();
  }

  std::deque<Arm> arms_;
  std::atomic<const Arm*> winner_{nullptr};
  JoinCounter running_;
};

}  // namespace

std::unique_ptr<CompoundTask> make_race(BlockRun& outer, std::uint32_t node) {
  return std::make_unique<Race>(outer, node);
}

}  // namespace cellflow::detail
