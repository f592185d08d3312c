#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "runtime/executor/cost.hpp"
#include "runtime/graph/plan_data.hpp"
#include "state/containers/claim_list.hpp"
#include "trace/writer/trace_queue.hpp"

namespace cellflow::detail {

// What a Runtime keeps for each thread at work: its measurements of every plan, and its end of the trace.
//
// Threads: the one that has claimed it.
class ThreadCache {
 public:
  // They stay where they are while the plan lives.
  Cost* costs(const std::shared_ptr<const PlanData>& plan) {
    return plan->id == last_plan_ ? last_costs_ : find_costs(plan);
  }

  // Claimed on first use, and kept.
  const TraceQueue::Claim& buffer(ClaimList<TraceQueue::Buffer>& buffers) {
    if (!buffer_) buffer_.emplace(buffers);
    return *buffer_;
  }

  std::uint64_t next_span_id(Atomic<std::uint64_t>& unreserved) noexcept {
    if (next_span_id_ == end_span_id_) {
      next_span_id_ = unreserved.fetch_add(span_ids_at_once, std::memory_order_relaxed);  // Relaxed: only unique.
      end_span_id_ = next_span_id_ + span_ids_at_once;
    }
    return next_span_id_++;
  }

 private:
  static constexpr std::uint64_t span_ids_at_once = 4096;

  struct PlanCosts {
    std::weak_ptr<const PlanData> plan;
    std::vector<Cost> costs;
  };

  Cost* find_costs(const std::shared_ptr<const PlanData>& plan);

  std::uint64_t last_plan_ = 0;
  Cost* last_costs_ = nullptr;
  std::uint64_t next_span_id_ = 0;
  std::uint64_t end_span_id_ = 0;
  std::optional<TraceQueue::Claim> buffer_;
  std::unordered_map<std::uint64_t, PlanCosts> plans_;
  std::size_t prune_at_ = 0;
};

}  // namespace cellflow::detail
