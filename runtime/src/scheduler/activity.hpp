#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "scheduler/block_run.hpp"
#include "scheduler/node_span.hpp"

namespace cellflow::detail {

// The execution of a compound node: a branch, subgraph, loop or reduce. It belongs to the BlockRun that holds the
// node, and is reused for each of its executions, so a node inside a loop allocates once and not every iteration.
class Activity : public Task {
 public:
  Activity(BlockRun& outer, std::uint32_t node) noexcept
      : outer_(outer), index_(node), node_(outer.run().plan().nodes[node]), compound_(*node_.compound) {}

  // Returns the task to run. `parent` is resumed once the node's outputs are published.
  Task* start(Worker& worker, Task& parent) noexcept {
    parent_ = &parent;
    begun_ = false;
    if (run().records_spans()) span_.open(run(), worker);
    return this;
  }

  Run& run() const noexcept { return outer_.run(); }
  const Place& outer_place() const noexcept { return outer_.place(); }
  std::uint32_t index() const noexcept { return index_; }
  const PlanNode& node() const noexcept { return node_; }
  const Compound& compound() const noexcept { return compound_; }
  const Block& block(std::size_t position) const noexcept { return run().plan().blocks[compound_.blocks[position]]; }
  std::uint64_t span_id() const noexcept { return span_.id(); }

 protected:
  // True for the first resume() of an execution.
  bool begin() noexcept { return !std::exchange(begun_, true); }

  void publish(std::size_t output, Value value) const noexcept {
    outer_place().slots[node_.first_output + output].publish(std::move(value));
  }

  // Both return the parent. succeed() comes after publish() of every output.
  Task* succeed(Worker& worker) noexcept;
  Task* fail(Worker& worker, const Value& failure) noexcept;

  // The Failure for the exception that is being handled, as this node's own.
  Value current_failure() const noexcept { return run().current_failure(index_, outer_place().path); }

  // The length that the node's lists share. Throws, naming them, if they differ.
  std::size_t list_size() const;

 private:
  Task* end(Worker& worker) noexcept;

  BlockRun& outer_;
  const std::uint32_t index_;
  const PlanNode& node_;
  const Compound& compound_;
  Task* parent_ = nullptr;
  NodeSpan span_;
  bool begun_ = false;
};

std::unique_ptr<Activity> make_activity(BlockRun& outer, std::uint32_t node);

std::unique_ptr<Activity> make_branch(BlockRun& outer, std::uint32_t node);
std::unique_ptr<Activity> make_map(BlockRun& outer, std::uint32_t node);
std::unique_ptr<Activity> make_reduce(BlockRun& outer, std::uint32_t node);
std::unique_ptr<Activity> make_sequential_loop(BlockRun& outer, std::uint32_t node);

}  // namespace cellflow::detail
