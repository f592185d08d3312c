// An in_order stage. Its block shares the frame of the loop's iteration, as a subgraph's does.
#include "runtime/executor/ticks.hpp"
#include "runtime/nodes/hand_over.hpp"
#include "runtime/nodes/map.hpp"
#include "runtime/threads/futex.hpp"

namespace cellflow::detail {
namespace {

// A stage that fails keeps its turn. The loop then decides whether the later items go on.
class Stage final : public CompoundTask {
 public:
  Stage(BlockRun& outer, std::uint32_t node)
      : CompoundTask(outer, node),
        // NOLINTNEXTLINE(cppcoreguidelines-pro-type-static-cast-downcast): a stage is directly inside a map or a stream
        gate_(static_cast<const MapLoop*>(outer_view().cutoff)->gates().all()[compound().stage]),
        body_(run(), block(0), outer_view()),
        yields_(block(0).results.size() - compound().starts.size()) {}

  Task* resume(TaskRunner& runner) noexcept override {
    if (begin()) {
      has_turn_ = false;
      watch_for_turn();
    }
    if (!has_turn_) {
      const StageGate::Entry entry = gate_.enter(item(), *this);
      if (entry == StageGate::Entry::early) return nullptr;
      open_span(runner);
      if (entry == StageGate::Entry::paused) return fail(runner, behind_a_pause(run().plan, index(), outer_view()));
      if (entry == StageGate::Entry::cancelled) return fail(runner, cancellation());
      has_turn_ = true;
      publish_carried();
      if (Task* inner = body_.start(runner, *this, span_id())) return inner;
    }
    return body_.failed() ? fail(runner, body_.first_failure()) : finish(runner);
  }

 private:
  std::uint64_t item() const noexcept { return outer_view().path.back(); }

  // Leaving the task at the gate and starting another item costs about as much as this.
  void watch_for_turn() const noexcept {
    constexpr Ticks longest = 2 * ticks_per_microsecond;
    if (run().threads == 1 || gate_.look(item()) != StageGate::Entry::early) return;
    const Ticks start = ticks_now();
    while (gate_.look(item()) == StageGate::Entry::early && ticks_between(start, ticks_now()) < longest)
      pause_the_cpu();
  }

  // Where failures are collected, the gate keeps the values too, so that an item which fails leaves them as they were.
  void publish_carried() const noexcept {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-static-cast-downcast): as in the constructor
    const bool keeps = static_cast<const MapLoop*>(outer_view().cutoff)->compound().collects;
    for (std::size_t i = 0; i < gate_.carried().size(); ++i) {
      Value& value = gate_.carried()[i];
      outer_view().slots[compound().carried_slots[i]].publish(keeps ? Value(value) : std::move(value));
    }
  }

  // The stage is what limits a loop, so a waiting item goes on here at once, and this one on another thread.
  Task* finish(TaskRunner& runner) noexcept {
    try {
      for (std::size_t i = 0; i < gate_.carried().size(); ++i)
        gate_.carried()[i] = result_for(run(), node(), block(0), yields_ + i, outer_view());
      publish_results_of(block(0), yields_);
    } catch (...) {
      return fail(runner, current_failure());
    }
    Task* const parent = succeed(runner);
    Task* const next_item = gate_.leave(item());
    if (next_item == nullptr) return parent;
    runner.spawn(*parent);
    return next_item;
  }

  StageGate& gate_;
  BlockRun body_;
  const std::size_t yields_;
  bool has_turn_ = false;
};

}  // namespace

std::unique_ptr<CompoundTask> make_stage(BlockRun& outer, std::uint32_t node) {
  return std::make_unique<Stage>(outer, node);
}

}  // namespace cellflow::detail
