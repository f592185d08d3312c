#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "runtime/nodes/block_run.hpp"
#include "runtime/nodes/failures.hpp"
#include "runtime/nodes/node_span.hpp"

namespace cellflow::detail {

// Executes a compound node: a branch, subgraph, race, stage, call, loop, stream or reduce. A subclass implements
// resume(), which ends with succeed() or fail().
class CompoundTask : public NodeTask {
 public:
  CompoundTask(BlockRun& outer, std::uint32_t node) noexcept
      : outer_(outer),
        run_(outer.run()),
        view_(outer.view()),
        index_(node),
        node_(outer.run().plan.nodes[node]),
        compound_(*node_.compound) {}

  Task* start(TaskRunner& runner, Task& parent) noexcept override {
    prepare(runner, parent);
    return this;
  }

  // As start(), for a task that is a part of an execution whose span is `span`. The task then has no span of its own.
  Task* start_within(Task& parent, std::uint64_t span) noexcept {
    parent_ = &parent;
    begun_ = false;
    span_.refer_to(span);
    return this;
  }

  const ActiveRun& run() const noexcept { return run_; }
  const FrameView& outer_view() const noexcept { return view_; }
  std::uint32_t index() const noexcept { return index_; }
  const PlanNode& node() const noexcept { return node_; }
  const Compound& compound() const noexcept { return compound_; }
  const Block& block(std::size_t position) const noexcept { return run().plan.blocks[compound_.blocks[position]]; }
  std::uint64_t span_id() const noexcept { return span_.id(); }
  StopState& stop() const noexcept { return *outer_view().stop; }
  Value cancellation() const noexcept { return detail::cancellation(run().plan, index_, outer_view()); }

 protected:
  // Is start() for a subclass with a proceed() that does what its resume() does, always returns a task, and has then
  // let no other thread continue this one. It makes the first call itself, and so saves two turns of the runner's loop.
  template <class Self>
  [[gnu::always_inline]] static Task* start_at_once(Self& self, TaskRunner& runner, Task& parent) noexcept {
    self.prepare(runner, parent);
    if (!runner.enter_nested()) return &self;
    Task* const next = self.proceed(runner);
    runner.leave_nested();
    return next != &parent ? next : nullptr;
  }

  // start() does this, but for a stage, whose span leaves out the wait for its turn.
  void open_span(TaskRunner& runner) noexcept {
    if (has_span_) span_.open(outer_, runner, index_, outer_view().attempt);
  }

  // Returns the first results of one of the node's blocks, which has finished in the outer frame.
  List results_of(const Block& block, std::size_t count) const;

  // Publishes those results as the node's outputs. If it throws, it has published none.
  [[gnu::always_inline]] void publish_results_of(const Block& block, std::size_t count) const {
    if (!block.hands_over.empty()) [[unlikely]]
      return publish_all(results_of(block, count));
    for (std::size_t i = 0; i < count; ++i) publish(i, block.results[i].in(outer_view().levels));
  }

  void publish_all(List outputs) const noexcept {
    for (std::size_t i = 0; i < outputs.size(); ++i) publish(i, std::move(outputs[i]));
  }

  // Returns true in the first resume() of an execution, and false in the later ones.
  bool begin() noexcept { return !std::exchange(begun_, true); }

  [[gnu::always_inline]] void publish(std::size_t output, Value value) const noexcept {
    outer_view().slots[node_.first_output + output].publish(std::move(value));
  }

  // Both of these return the parent task. Every output must be published before succeed().
  Task* succeed(TaskRunner& runner) noexcept {
    const bool is_plain = run().mode == RunMode::plain && node_.has_value && !outer_view().retained;
    return is_plain ? parent_ : succeed_in_full(runner);
  }
  Task* fail(TaskRunner& runner, const Value& failure) noexcept;

  // Makes this node's Failure from the exception that is being handled.
  Value current_failure() const noexcept { return detail::current_failure(run().plan, index_, outer_view()); }

  // Returns the length of the node's lists. If their lengths differ, it throws an Error that names them.
  std::size_t list_size() const;

 private:
  [[gnu::always_inline]] void prepare(TaskRunner& runner, Task& parent) noexcept {
    start_within(parent, outer_.parent_span());
    if (run().mode == RunMode::plain) return;
    has_span_ = run().watches_nodes() && !node_.helper;
    if (node_.kind != NodeKind::in_order) open_span(runner);
  }

  Task* succeed_in_full(TaskRunner& runner) noexcept;
  Task* end(TaskRunner& runner, const Value& failure) noexcept;

  BlockRun& outer_;
  const ActiveRun& run_;
  const FrameView& view_;
  const std::uint32_t index_;
  const PlanNode& node_;
  const Compound& compound_;
  Task* parent_ = nullptr;
  NodeSpan span_;
  bool has_span_ = false;
  bool begun_ = false;
};

[[noreturn]] void throw_unequal_lists(const PlanData& plan, const PlanNode& node, const ListSource& other,
                                      std::size_t first_size, std::size_t other_size);

// Returns the length that `size_of` gives for each of the node's lists. If they differ, it throws an Error.
template <class SizeOf>
std::size_t common_list_size(const PlanData& plan, const PlanNode& node, SizeOf size_of) {
  const std::span<const ListSource> lists = node.compound->lists;
  const std::size_t size = size_of(lists.front());
  for (const ListSource& other : lists.subspan(1)) {
    if (size_of(other) != size) throw_unequal_lists(plan, node, other, size, size_of(other));
  }
  return size;
}

// Calls the one of the functions below that fits the node's kind. The node's policy is ignored.
std::unique_ptr<CompoundTask> make_compound_task(BlockRun& outer, std::uint32_t node);

std::unique_ptr<CompoundTask> make_branch(BlockRun& outer, std::uint32_t node);
std::unique_ptr<CompoundTask> make_call(BlockRun& outer, std::uint32_t node);
std::unique_ptr<CompoundTask> make_chunk_stream(BlockRun& outer, std::uint32_t node);
std::unique_ptr<CompoundTask> make_map(BlockRun& outer, std::uint32_t node);
std::unique_ptr<CompoundTask> make_race(BlockRun& outer, std::uint32_t node);
std::unique_ptr<CompoundTask> make_reduce(BlockRun& outer, std::uint32_t node);
std::unique_ptr<CompoundTask> make_sequential_loop(BlockRun& outer, std::uint32_t node);
std::unique_ptr<CompoundTask> make_stage(BlockRun& outer, std::uint32_t node);
std::unique_ptr<CompoundTask> make_stream(BlockRun& outer, std::uint32_t node);

}  // namespace cellflow::detail
