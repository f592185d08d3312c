#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/nodes/block_run.hpp"
#include "runtime/nodes/node_span.hpp"

namespace cellflow::detail {

// The execution of a compound node: a branch, subgraph, loop, stream or reduce.
class CompoundTask : public NodeTask {
 public:
  CompoundTask(BlockRun& outer, std::uint32_t node) noexcept
      : outer_(outer), index_(node), node_(outer.run().plan().nodes[node]), compound_(*node_.compound) {}

  Task* start(TaskRunner& worker, Task& parent) noexcept final {
    start_within(parent, outer_.parent_span());
    has_span_ = run().records_spans() && !node_.helper;
    if (has_span_) span_.open(run(), worker, outer_place().attempt);
    return this;
  }

  // The same, as a part of an execution that has the span.
  Task* start_within(Task& parent, std::uint64_t span) noexcept {
    parent_ = &parent;
    begun_ = false;
    span_.refer_to(span);
    return this;
  }

  Run& run() const noexcept { return outer_.run(); }
  const FrameView& outer_place() const noexcept { return outer_.place(); }
  std::uint32_t index() const noexcept { return index_; }
  const PlanNode& node() const noexcept { return node_; }
  const Compound& compound() const noexcept { return compound_; }
  const Block& block(std::size_t position) const noexcept { return run().plan().blocks[compound_.blocks[position]]; }
  std::uint64_t span_id() const noexcept { return span_.id(); }
  StopState& halt() const noexcept { return *outer_place().halt; }
  Value cancellation() const noexcept { return detail::cancellation(run().plan(), index_, outer_place()); }

 protected:
  // True for the first resume() of an execution.
  bool begin() noexcept { return !std::exchange(begun_, true); }

  void publish(std::size_t output, Value value) const noexcept {
    outer_place().slots[node_.first_output + output].publish(std::move(value));
  }

  // Both return the parent. succeed() comes after publish() of every output.
  Task* succeed(TaskRunner& worker) noexcept;
  Task* fail(TaskRunner& worker, const Value& failure) noexcept;

  // The Failure for the exception that is being handled, as this node's own.
  Value current_failure() const noexcept { return detail::current_failure(run().plan(), index_, outer_place()); }

  // The length that the node's lists share. Throws, naming them, if they differ.
  std::size_t list_size() const;

 private:
  Task* end(TaskRunner& worker, const Value& failure) noexcept;

  BlockRun& outer_;
  const std::uint32_t index_;
  const PlanNode& node_;
  const Compound& compound_;
  Task* parent_ = nullptr;
  NodeSpan span_;
  bool has_span_ = false;
  bool begun_ = false;
};

std::unique_ptr<CompoundTask> make_activity(BlockRun& outer, std::uint32_t node);

std::unique_ptr<CompoundTask> make_branch(BlockRun& outer, std::uint32_t node);
std::unique_ptr<CompoundTask> make_map(BlockRun& outer, std::uint32_t node);
std::unique_ptr<CompoundTask> make_reduce(BlockRun& outer, std::uint32_t node);
std::unique_ptr<CompoundTask> make_sequential_loop(BlockRun& outer, std::uint32_t node);
std::unique_ptr<CompoundTask> make_stream(BlockRun& outer, std::uint32_t node);

}  // namespace cellflow::detail
