// Calls of another plan, and of the plan itself. The called nodes are a part of the caller's PlanData, and run in a
// frame of their own.
#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

#include "runtime/nodes/compound_task.hpp"
#include "runtime/nodes/fork_times.hpp"
#include "runtime/nodes/hand_over.hpp"
#include "runtime/nodes/recursion.hpp"

namespace cellflow::detail {

// All that one execution of a called plan runs in. It is used for one call after another, so that a recursion allocates
// for its depth, and not for each call.
//
// Threads: one at a time. The nodes of the current call share its frame as Slot allows.
class alignas(cache_line) CallFrame {
 public:
  CallFrame(const ActiveRun& run, const CallLink& link, const FrameView& outer)
      : path_(outer.path.size() + (link.max_depth != 0 ? 1 : 0)),
        view_{.levels = levels_.data(),
              .path = path_,
              .stop = outer.stop,
              .recursion = &recursion_,
              .attempt = outer.attempt,
              .retained = run.keeps_frames && !run.plan.schema.scopes[link.scope].repeated},
        block_(run, run.plan.blocks[link.block], view_) {
    levels_[constants_level] = link.plan ? link.plan->constants.slots().data() : outer.levels[constants_level];
    if (view_.retained) return;
    own_slots_ = own_frame_.emplace(run.plan.schema.scopes[link.scope].slots).slots();
    shared_slots_ = run.plan.shared_slots[link.scope];
    use_slots(own_slots_.data());
  }

  CallFrame(const CallFrame&) = delete;
  CallFrame& operator=(const CallFrame&) = delete;

  // The spares form a chain as long as the recursion was deep, which is too long for a recursive destructor.
  ~CallFrame() {
    std::unique_ptr<CallFrame> next = take_spare(recursion_);
    while (next) next = take_spare(next->recursion_);
  }

  // Acquire and release, in both: a spare passes from one thread to another.
  static std::unique_ptr<CallFrame> take_spare(Recursion& owner) noexcept {
    return std::unique_ptr<CallFrame>(owner.spare.exchange(nullptr, std::memory_order_acq_rel));
  }
  static void leave_as_spare(Recursion& owner, std::unique_ptr<CallFrame> frame) noexcept {
    delete owner.spare.exchange(frame.release(), std::memory_order_acq_rel);
  }

  // The tasks inside the frame have kept these facts since they were made.
  bool fits(const FrameView& outer) const noexcept {
    return path_.size() == outer.path.size() + 1 && view_.stop == outer.stop && view_.attempt == outer.attempt;
  }

  // If it throws, leave() need not be called.
  [[gnu::always_inline]] void enter(const CallLink& link, const FrameView& outer) {
    view_.outer = &outer;
    if (!outer.path.empty()) std::memcpy(path_.data(), outer.path.data(), outer.path.size_bytes());
    if (link.max_depth != 0) path_.back() = link.step;
    if (link.plan) {
      recursion_.too_deep.store(false, std::memory_order_relaxed);  // Relaxed: no other thread is in the frame.
    } else {
      recursion_.root = outer.recursion->root;
      recursion_.depth = outer.recursion->depth + 1;
    }
    if (view_.retained) use_slots(StateCore::of(block_.run().state).frame(link.scope, path_).slots().data());
  }

  // Inline values stay, as in an Iteration. After a failure, any slot can hold the Failure.
  void leave(bool has_failed) noexcept {
    for (const std::uint32_t slot : shared_slots_) own_slots_[slot].clear();
    if (!has_failed) return;
    for (Slot& slot : own_slots_) slot.clear();
  }

  const FrameView& view() const noexcept { return view_; }
  BlockRun& block() noexcept { return block_; }

 private:
  void use_slots(Slot* slots) noexcept {
    view_.slots = slots;
    levels_[main_level] = slots;
  }

  std::optional<Frame> own_frame_;
  std::span<Slot> own_slots_;  // this and the next are empty if the run keeps its frames
  std::span<const std::uint32_t> shared_slots_;
  std::array<Slot*, main_level + 1> levels_{};
  std::vector<std::uint64_t> path_;
  Recursion recursion_;
  FrameView view_;
  BlockRun block_;
};

namespace {

class alignas(cache_line) Call final : public CompoundTask {
 public:
  Call(BlockRun& outer, std::uint32_t node)
      : CompoundTask(outer, node), link_(compound().call), is_plain_(is_plain()) {}

  Task* start(TaskRunner& runner, Task& parent) noexcept override {
    return runner.should_yield() ? CompoundTask::start(runner, parent) : start_at_once(*this, runner, parent);
  }

  Task* resume(TaskRunner& runner) noexcept override {
    return begin() && !is_running_ && runner.should_yield() ? runner.yield(*this) : proceed(runner);
  }

  [[gnu::always_inline]] Task* proceed(TaskRunner& runner) noexcept {
    if (!is_running_) {
      if (!link_.plan && has_gone_too_deep())
        return fail(runner, inside_endless_recursion(run().plan, index(), outer_view()));
      try {
        enter();
        if (Task* inner = frame_->block().start(runner, *this, span_id())) return inner;
      } catch (...) {
        return abandon(runner, current_failure());
      }
    }
    return finish(runner);
  }

 private:
  // Tells whether every input and output is simply copied.
  bool is_plain() const noexcept {
    const auto is_copied = [](const CallLink::Input& input) { return input.argument && input.conform == nullptr; };
    const auto is_converted = [](const CallLink::Output& output) { return output.conform != nullptr; };
    return node().taken.empty() && std::ranges::all_of(link_.inputs, is_copied) &&
           std::ranges::none_of(link_.outputs, is_converted);
  }

  Recursion& outer_recursion() const noexcept { return *outer_view().recursion; }

  // Inside a recursion, the calls of one execution share a frame. With one each, the whole tree of calls would be kept.
  bool shares_frame() const noexcept { return !link_.plan && outer_recursion().depth != 0; }

  bool has_gone_too_deep() const noexcept {
    if (outer_recursion().depth == link_.max_depth) outer_recursion().note_too_deep();
    return outer_recursion().is_too_deep();
  }

  [[gnu::always_inline]] void enter() {
    if (shares_frame()) {
      frame_ = CallFrame::take_spare(outer_recursion());
      if (frame_ && !frame_->fits(outer_view())) frame_.reset();
    }
    if (!frame_) frame_ = std::make_unique<CallFrame>(run(), link_, outer_view());
    frame_->enter(link_, outer_view());
    is_running_ = true;
    if (traces_recursion()) start_ns_ = trace_time(run());
    for (const CallLink::Input& input : link_.inputs) {
      Slot& slot = frame_->view().slots[input.slot];
      if (is_plain_) {
        slot.publish(
            input.argument->in(outer_view().levels));  // NOLINT(bugprone-unchecked-optional-access): see is_plain()
      } else {
        slot.publish(value_of(input));
      }
    }
  }

  Value value_of(const CallLink::Input& input) const {
    if (!input.argument) return input.default_value;
    const Value value = value_for(run(), node(), *input.argument, outer_view());
    return input.conform != nullptr ? input.conform(value) : value;
  }

  [[gnu::always_inline]] Task* finish(TaskRunner& runner) noexcept {
    const FrameView& view = frame_->view();
    // Which calls had ended by then is a matter of timing, so the limit is the failure of the whole.
    if (link_.plan && view.recursion->is_too_deep())
      return abandon(runner, endless_recursion(run().plan, index(), outer_view(), link_.max_depth));
    if (frame_->block().failed()) return abandon(runner, frame_->block().first_failure());
    if (is_plain_) {
      for (std::size_t i = 0; i < link_.outputs.size(); ++i) publish(i, link_.outputs[i].operand.in(view.levels));
    } else {
      try {
        publish_all(converted_outputs(view));
      } catch (...) {
        return abandon(runner, current_failure());
      }
    }
    leave(runner, /*has_failed=*/false);
    return succeed(runner);
  }

  List converted_outputs(const FrameView& view) const {
    List values;
    for (const CallLink::Output& output : link_.outputs) {
      const Value& value = output.operand.in(view.levels);
      values.push_back(output.conform != nullptr ? output.conform(value) : value);
    }
    return values;
  }

  // NOLINTNEXTLINE(performance-unnecessary-value-param): a copy, since the failure may be in the frame that it clears
  Task* abandon(TaskRunner& runner, Value failure) noexcept {
    if (is_running_) leave(runner, /*has_failed=*/true);
    return fail(runner, failure);
  }

  // By name, the nodes of a recursion are not inside its call. So the trace is told not to count their time twice.
  bool traces_recursion() const noexcept { return run().spans != nullptr && !link_.plan; }

  [[gnu::always_inline]] void leave(TaskRunner& runner, bool has_failed) noexcept {
    is_running_ = false;
    if (traces_recursion()) trace_correction(run(), runner, index(), start_ns_ - trace_time(run()));
    frame_->leave(has_failed);
    if (shares_frame()) CallFrame::leave_as_spare(outer_recursion(), std::move(frame_));
  }

  const CallLink& link_;
  const bool is_plain_;
  std::unique_ptr<CallFrame> frame_;
  std::int64_t start_ns_ = 0;
  bool is_running_ = false;
};

}  // namespace

std::unique_ptr<CompoundTask> make_call(BlockRun& outer, std::uint32_t node) {
  return std::make_unique<Call>(outer, node);
}

}  // namespace cellflow::detail
