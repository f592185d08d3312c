// A pause or a sleep. One that an earlier attempt has seen to its end is restored, and does not get here.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <optional>

#include "runtime/nodes/attempt_task.hpp"
#include "runtime/nodes/commit_wait.hpp"

namespace cellflow::detail {
namespace {

// The attempt that a pause makes when its time is up. It fails at once, and so leads to the fallback if there is one.
class Expiry final : public AttemptTask {
 public:
  using AttemptTask::AttemptTask;

 private:
  Task* proceed(TaskRunner& runner) noexcept override {
    return failed(runner, timing_out(run().plan, index_, view()), nullptr);
  }
};

Time time_after(Duration time) noexcept {
  const Time now = Time::clock::now();
  return now + std::min<Time::duration>(time.nanoseconds(), Time::max() - now);
}

class PauseTask final : public NodeTask {
 public:
  PauseTask(BlockRun& outer, std::uint32_t node)
      : outer_(outer),
        run_(outer.run()),
        index_(node),
        node_(run_.plan.nodes[node]),
        waits_(*run_.recorder->waits()),  // A plan that can pause is always durable.
        wait_([this] { run_.tasks.post(*this); }) {}

  Task* start(TaskRunner& /*runner*/, Task& parent) noexcept override {
    parent_ = &parent;
    try {
      reach();
      return this;
    } catch (...) {
      return fail(current_failure(run_.plan, index_, outer_.view()));
    }
  }

  Task* resume(TaskRunner& runner) noexcept override {
    timer_.reset();
    if (std::exchange(is_expiring_, false)) {
      if (!outer_.view().stop->stopped()) waits_.forget(place_);
      return parent_;
    }
    try {
      return go_on(runner, waits_.status(place_));
    } catch (...) {
      return fail(current_failure(run_.plan, index_, outer_.view()));
    }
  }

 private:
  using Kind = OpenWaits::Status::Kind;

  std::optional<Time> end_from_now() const {
    if (node_.sleep && node_.arguments.empty()) return time_after(*node_.sleep);
    if (node_.sleep) {
      const auto seconds = node_.arguments[0].in(outer_.view().levels).as<double>();
      if (std::isnan(seconds)) throw Error("its time is not a number");
      return time_after(std::chrono::duration<double>(seconds));
    }
    if (node_.policy && node_.policy->timeout.count() != 0) return time_after(node_.policy->timeout);
    return std::nullopt;
  }

  void reach() {
    WaitingNode waiting = run_.recorder->describe_wait(index_, outer_.view());
    waiting.pause.expires_at = end_from_now();
    place_ = {waiting.pause.node, waiting.pause.context};
    const Value question = waiting.pause.question;
    const bool is_new = waits_.reach(std::move(waiting));
    if (!is_new || node_.sleep || run_.events == nullptr) return;
    run_.events->send([&] {
      return NodeEvent{
          .kind = NodeEvent::Kind::paused, .node = place_.first, .context = place_.second, .value = question};
    });
  }

  Task* go_on(TaskRunner& runner, OpenWaits::Status status) {
    if (status.kind == Kind::answered) {
      output().publish(std::move(status.answer));
      if (!status.needs_commit) return parent_;
      return after_commit(run_.recorder->store(), run_.tasks, run_.stop, *parent_);
    }
    if (status.kind == Kind::time_is_up) return node_.sleep ? wake_up() : expire(runner);
    if (status.kind == Kind::open && node_.parks) return park(status.ends_at);
    return fail(pausing(run_.plan, index_, outer_.view()));
  }

  Task* wake_up() {
    const Value nothing;
    run_.recorder->record(index_, outer_.view(), {&nothing, 1});
    waits_.forget(place_);
    output().publish({});
    return after_checkpoint(run_, *parent_);
  }

  Task* expire(TaskRunner& runner) {
    if (!expiry_) expiry_ = std::make_unique<Expiry>(outer_, index_);
    is_expiring_ = true;
    return expiry_->start(runner, *this);
  }

  Task* park(const std::optional<Time>& end) noexcept {
    wait_.begin();
    if (waits_.park(place_, wait_) && end) {
      try {
        timer_.emplace(run_.waits.timers(), instant_after(*end - Time::clock::now()),
                       [this] { waits_.unpark(place_); });
      } catch (...) {  // NOLINT(bugprone-empty-catch): the node stays parked until the rest of the run has ended
      }
    }
    return wait_.suspend() ? this : nullptr;
  }

  Slot& output() const noexcept { return outer_.view().slots[node_.first_output]; }

  Task* fail(const Value& failure) const noexcept {
    outer_.note_failure(node_, failure);
    return parent_;
  }

  BlockRun& outer_;
  const ActiveRun& run_;
  const std::uint32_t index_;
  const PlanNode& node_;
  OpenWaits& waits_;
  AsyncWait wait_;
  OpenWaits::Place place_;
  std::optional<Timer> timer_;
  std::unique_ptr<Expiry> expiry_;
  Task* parent_ = nullptr;
  bool is_expiring_ = false;
};

}  // namespace

std::unique_ptr<NodeTask> make_pause(BlockRun& outer, std::uint32_t node) {
  return std::make_unique<PauseTask>(outer, node);
}

}  // namespace cellflow::detail
