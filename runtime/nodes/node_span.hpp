#pragma once

#include <algorithm>
#include <cellflow/span.hpp>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/executor/quick_clock.hpp"
#include "runtime/nodes/block_run.hpp"

namespace cellflow::detail {

// What a node reported through its NodeContext.
struct SpanNotes {
  void set_metadata(std::string_view key, Value value) {
    any = true;
    metadata.set(std::string(key), std::move(value));
  }

  Usage usage;
  Map metadata;
  Value firings;                  // the rules that an update fired, with long values cut already
  std::vector<std::string> tags;  // these go into the checkpoint
  bool any = false;               // whether there is anything for the span
};

// The span and the events of one execution of a node, in a run that watches its nodes. It may be closed on another
// thread than it was opened on.
class NodeSpan {
 public:
  void open(const BlockRun& block, TaskRunner& runner, std::uint32_t node, std::uint32_t attempt) noexcept {
    const ActiveRun& run = block.run();
    attempt_ = attempt;
    superseded_ = false;
    if (run.events != nullptr) [[unlikely]]
      send_start(block, node);
    if (run.spans == nullptr) return;
    id_ = runner.next_span_id();
    start_ns_ = std::max<std::int64_t>(run.spans->trace.at(QuickClock::now()), 0);
  }

  // Moves the start to `time`, so that the span leaves out a wait for a resource or a thread.
  void restart_at(const SpanOutput& spans, Instant time) noexcept { start_ns_ = spans.trace.at(time); }

  // Makes id() that of a span which something else opens and closes.
  void refer_to(std::uint64_t id) noexcept { id_ = id; }

  // Marks a failed attempt that a retry or a fallback will follow.
  void supersede() noexcept { superseded_ = true; }

  std::uint64_t id() const noexcept { return id_; }

  // Must be called before the node's successors can run. If `failure` is null, the node's outputs must be published.
  void close(const BlockRun& block, TaskRunner& runner, std::uint32_t node, SpanNotes* notes,
             const Value& failure) const noexcept {
    if (block.run().spans != nullptr) add_to_trace(block, runner, node, notes, failure);
    if (block.run().events != nullptr) [[unlikely]]
      send_end(block, node, failure);
  }

 private:
  NodeEvent event_of(NodeEvent::Kind kind, const BlockRun& block, std::uint32_t node) const;
  void send_start(const BlockRun& block, std::uint32_t node) const noexcept;
  void send_end(const BlockRun& block, std::uint32_t node, const Value& failure) const noexcept;
  void add_to_trace(const BlockRun& block, TaskRunner& runner, std::uint32_t node, SpanNotes* notes,
                    const Value& failure) const noexcept;

  std::uint64_t id_ = 0;
  std::int64_t start_ns_ = 0;
  std::uint32_t attempt_ = 1;
  bool superseded_ = false;
};

}  // namespace cellflow::detail
