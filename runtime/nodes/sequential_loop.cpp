// for_each and while_loop: one iteration at a time, with carried values.
#include "runtime/nodes/compound_task.hpp"
#include "runtime/nodes/loop_results.hpp"

namespace cellflow::detail {
namespace {

class SequentialLoop final : public CompoundTask {
 public:
  SequentialLoop(BlockRun& outer, std::uint32_t node)
      : CompoundTask(outer, node),
        iteration_(run(), compound(), outer_place()),
        body_(run(), block(compound().blocks.size() - 1), iteration_.place()),
        results_(compound()),
        values_(results_.lists() + compound().starts.size()) {
    if (this->node().kind == NodeKind::while_loop) condition_.emplace(run(), block(0), iteration_.place());
  }

  Task* resume(TaskRunner& worker) noexcept override {
    try {
      if (begin()) set_up();
      return proceed(worker);
    } catch (...) {
      return abandon(worker, current_failure());
    }
  }

 private:
  enum class Phase : std::uint8_t { between, testing, working };

  std::span<Value> carried() noexcept { return std::span(values_).subspan(results_.lists()); }
  Slot& carried_slot(std::size_t i) const noexcept { return iteration_.place().slots[compound().carried_slots[i]]; }

  void set_up() {
    iteration_.attach({});
    phase_ = Phase::between;
    position_ = 0;
    for (std::size_t i = 0; i < carried().size(); ++i) carried()[i] = compound().starts[i].in(outer_place().levels);
    if (condition_) return;
    size_ = list_size();
    results_.resize(size_);
  }

  Task* proceed(TaskRunner& worker) {
    for (;;) {
      if (phase_ == Phase::between) {
        if (!condition_ && position_ == size_) return finish(worker);
        if (halt().stopped()) return abandon(worker, cancellation());
        if (position_ != 0 && worker.slice_is_over()) return worker.step_aside(*this);
        if (Task* inner = enter(worker)) return inner;
      }
      if (Task* next = phase_ == Phase::testing ? act_on_test(worker) : nullptr) return next;
      if (body_.failed()) return abandon(worker, body_.first_failure());
      collect();
    }
  }

  Task* enter(TaskRunner& worker) {
    iteration_.enter(position_);
    for (std::size_t i = 0; i < carried().size(); ++i) carried_slot(i).publish(std::move(carried()[i]));
    phase_ = Phase::testing;
    return condition_ ? condition_->start(worker, *this, span_id()) : nullptr;
  }

  // Null if the body has run, and finished at once.
  Task* act_on_test(TaskRunner& worker) {
    if (condition_ && condition_->failed()) return abandon(worker, condition_->first_failure());
    if (condition_ && !goes_on(*condition_)) return finish_after_test(worker);
    phase_ = Phase::working;
    return body_.start(worker, *this, span_id());
  }

  bool goes_on(const BlockRun& condition) const {
    if (!read<bool>(condition.result(0))) return false;
    const WhileOptions& options = compound().while_options;
    if (position_ < options.max_iterations) return true;
    if (options.stop_at_max) return false;
    throw Error("the condition still holds after " + std::to_string(options.max_iterations) +
                " iterations; raise max_iterations, or set stop_at_max if that is a normal end");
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

  Task* finish_after_test(TaskRunner& worker) {
    for (std::size_t i = 0; i < carried().size(); ++i) carried()[i] = carried_slot(i).peek();
    iteration_.leave();
    return finish(worker);
  }

  Task* finish(TaskRunner& worker) {
    std::size_t output = 0;
    for (Value& list : results_.finish()) publish(output++, std::move(list));
    for (Value& value : carried()) publish(output++, std::move(value));
    iteration_.detach();
    return succeed(worker);
  }

  // NOLINTNEXTLINE(performance-unnecessary-value-param): a copy, since the failure may be in the frame that it clears
  Task* abandon(TaskRunner& worker, Value failure) noexcept {
    iteration_.leave_after_failure();
    iteration_.detach();
    results_.discard();
    std::ranges::fill(values_, Value());
    return fail(worker, failure);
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
