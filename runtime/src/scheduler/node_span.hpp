#pragma once

#include <cellflow/span.hpp>
#include <cstdint>

#include "scheduler/run.hpp"

namespace cellflow::detail {

// What a node reported through its NodeContext.
struct SpanNotes {
  Usage usage;
  Map metadata;
  Value firings;                  // of an update, with long values cut already
  std::vector<std::string> tags;  // for the checkpoint
  bool any = false;               // whether there is anything for the span
};

// The span of one execution of a node. It may be closed on another thread than it was opened on.
class NodeSpan {
 public:
  void open(const Run& run, Worker& worker) noexcept {
    id_ = worker.next_span_id();
    start_ns_ = run.trace().now();
  }

  std::uint64_t id() const noexcept { return id_; }

  // After the node's outputs are published, and before its successors can run.
  void close(const BlockRun& block, Worker& worker, std::uint32_t node, SpanNotes* notes) const noexcept;

 private:
  std::uint64_t id_ = 0;
  std::int64_t start_ns_ = 0;
};

}  // namespace cellflow::detail
