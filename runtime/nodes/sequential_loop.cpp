// Runs for_each and while_loop, which take one iteration at a time and carry values from each to the next.
#include <algorithm>
#include <optional>
#include <span>

#include "runtime/nodes/compound_task.hpp"
#include "runtime/nodes/hand_over.hpp"
#include "runtime/nodes/iteration.hpp"
#include "runtime/nodes/loop_results.hpp"

namespace cellflow::detail {
namespace {

class SequentialLoop final : public CompoundTask {
 public:
  SequentialLoop(BlockRun& outer, std::uint32_t node)
      : CompoundTask(outer, node),
        iteration_(run(), compound(), outer_view()),
        body_(run(), block(compound().blocks.size() - 1), iteration_.view()),
        results_(compound()),
        values_(results_.lists() + compound().starts.size()) {
    if (this->node().kind == NodeKind::while_loop) condition_.emplace(run(), block(0), iteration_.view());
  }

  Task* resume(TaskRunner& runner) noexcept override {
    try {
      if (begin()) set_up();
      return proceed(runner);
    } catch (...) {
      return abandon(runner, current_failure());
    }
  }

 private:
  enum class Phase : std::uint8_t { between, testing, working };

  std::span<Value> carried() noexcept { return std::span(values_).subspan(results_.lists()); }
  Slot& carried_slot(std::size_t i) const noexcept { return iteration_.view().slots[compound().carried_slots[i]]; }

  void set_up() {
    iteration_.attach({});
    phase_ = Phase::between;
    position_ = 0;
    for (std::size_t i = 0; i < carried().size(); ++i)
      carried()[i] = value_for(run(), node(), compound().starts[i], outer_view());
    if (condition_) return;
    size_ = list_size();
    results_.resize(size_);
  }

  Task* proceed(TaskRunner& runner) {
    for (;;) {
      if (phase_ == Phase::between) {
        if (!condition_ && position_ == size_) return finish(runner);
        if (stop().stopped()) return abandon(runner, cancellation());
        if (position_ != 0 && runner.should_yield()) return runner.yield(*this);
        if (Task* inner = enter(runner)) return inner;
      }
      if (phase_ == Phase::testing) {
        if (Task* next = act_on_test(runner)) return next;
      }
      if (body_.failed()) return abandon(runner, body_.first_failure());
      collect();
    }
  }

  Task* enter(TaskRunner& runner) {
    iteration_.enter(position_);
    for (std::size_t i = 0; i < carried().size(); ++i) carried_slot(i).publish(std::move(carried()[i]));
    phase_ = Phase::testing;
    return condition_ ? condition_->start(runner, *this, span_id()) : nullptr;
  }

  // Ends the loop or starts the body, as the condition says. Returns null if the body has run and finished at once.
  Task* act_on_test(TaskRunner& runner) {
    if (condition_ && condition_->failed()) return abandon(runner, condition_->first_failure());
    if (condition_ && !goes_on(*condition_)) return finish_after_test(runner);
    phase_ = Phase::working;
    return body_.start(runner, *this, span_id());
  }

  bool goes_on(const BlockRun& condition) const {
    if (!read<bool>(condition.result(0))) return false;
    const WhileOptions& options = compound().while_options;
    if (position_ < options.max_iterations) return true;
    if (options.stop_at_max) return false;
    throw Error("the condition still holds after " + std::to_string(options.max_iterations) +
                " iterations; raise max_iterations, or in C++ set stop_at_max if that is a normal end");
  }

  void collect() {
    for (std::size_t i = 0; i < values_.size(); ++i) values_[i] = body_.result(i);
    iteration_.leave();
    if (results_.lists() != 0) {
      if (condition_) results_.resize(position_ + 1);
      results_.put(position_, values_);
    }
    ++position_;
    phase_ = Phase::between;
  }

  Task* finish_after_test(TaskRunner& runner) {
    for (std::size_t i = 0; i < carried().size(); ++i) carried()[i] = carried_slot(i).peek();
    iteration_.leave();
    return finish(runner);
  }

  Task* finish(TaskRunner& runner) {
    const std::span<Value> lists = results_.finish();
    for (std::size_t i = 0; i < lists.size(); ++i) publish(i, std::move(lists[i]));
    for (std::size_t i = 0; i < carried().size(); ++i) publish(lists.size() + i, std::move(carried()[i]));
    iteration_.detach();
    return succeed(runner);
  }

  // NOLINTNEXTLINE(performance-unnecessary-value-param): a copy, since the failure may be in the frame that it clears
  Task* abandon(TaskRunner& runner, Value failure) noexcept {
    iteration_.leave_after_failure();
    iteration_.detach();
    results_.discard();
    std::ranges::fill(values_, Value());
    return fail(runner, failure);
  }

  Iteration iteration_;
  std::optional<BlockRun> condition_;
  BlockRun body_;
  LoopResults results_;
  std::vector<Value> values_;  // between two iterations: what was yielded, and then what is carried
  Phase phase_ = Phase::between;
  std::uint64_t position_ = 0;
  std::size_t size_ = 0;
};

}  // namespace

std::unique_ptr<CompoundTask> make_sequential_loop(BlockRun& outer, std::uint32_t node) {
  return std::make_unique<SequentialLoop>(outer, node);
}

}  // namespace cellflow::detail
