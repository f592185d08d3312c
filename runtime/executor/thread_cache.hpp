#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "runtime/executor/cost.hpp"
#include "state/containers/claim_list.hpp"
#include "trace/writer/trace_queue.hpp"

namespace cellflow::detail {

// What an Executor keeps for each thread at work, so that threads share no cache line: its measurements, its buffer in
// the trace queue, and a range of span ids.
//
// Threads: the one that has claimed it.
class ThreadCache {
 public:
  // Returns this thread's Costs for the table. They keep their address for as long as the table lives.
  Cost* costs(const std::shared_ptr<const CostTable>& table) {
    return table->id == last_table_ ? last_costs_ : find_costs(table);
  }

  // The first call claims a buffer, and later calls return the same one.
  const TraceQueue::Claim& trace_buffer(ClaimList<TraceQueue::Buffer>& buffers) {
    if (!trace_buffer_) trace_buffer_.emplace(buffers);
    return *trace_buffer_;
  }

  // `unreserved` is the first id that no thread has reserved.
  std::uint64_t next_span_id(Atomic<std::uint64_t>& unreserved) noexcept {
    if (next_span_id_ == end_span_id_) {
      // Relaxed: the ids only have to be unique.
      next_span_id_ = unreserved.fetch_add(span_ids_at_once, std::memory_order_relaxed);
      end_span_id_ = next_span_id_ + span_ids_at_once;
    }
    return next_span_id_++;
  }

 private:
  static constexpr std::uint64_t span_ids_at_once = 4096;

  struct KnownTable {
    std::weak_ptr<const CostTable> table;
    std::vector<Cost> costs;
  };

  Cost* find_costs(const std::shared_ptr<const CostTable>& table);

  std::uint64_t last_table_ = 0;
  Cost* last_costs_ = nullptr;
  std::uint64_t next_span_id_ = 0;
  std::uint64_t end_span_id_ = 0;
  std::optional<TraceQueue::Claim> trace_buffer_;
  std::unordered_map<std::uint64_t, KnownTable> tables_;
  std::size_t prune_at_ = 0;  // the number of tables at which the expired ones are dropped
};

}  // namespace cellflow::detail
