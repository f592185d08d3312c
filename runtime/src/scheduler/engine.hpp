#pragma once

#include <cellflow/runtime.hpp>
#include <memory>

#include "scheduler/arena.hpp"
#include "scheduler/lane.hpp"
#include "trace_writer.hpp"

namespace cellflow::detail {

// What the runs of one Runtime share. Members are destroyed in the order in which it must shut down.
class Engine {
 public:
  explicit Engine(const RuntimeOptions& options)
      : level_(checked_level(options.trace)),
        writer_(options.trace.path.empty() ? nullptr : std::make_shared<TraceWriter>(options.trace)),
        max_value_bytes_(options.trace.max_value_bytes),
        arena_(options.threads) {}

  TraceLevel level() const noexcept { return level_; }
  const std::shared_ptr<TraceWriter>& writer() const noexcept { return writer_; }
  std::size_t max_value_bytes() const noexcept { return max_value_bytes_; }
  ClaimList<Lane>& lanes() noexcept { return lanes_; }
  Arena& arena() noexcept { return arena_; }
  Atomic<std::uint64_t>& unreserved_span_ids() noexcept { return unreserved_span_ids_; }

 private:
  TraceLevel level_;
  std::shared_ptr<TraceWriter> writer_;
  std::size_t max_value_bytes_;
  ClaimList<Lane> lanes_;
  Arena arena_;
  alignas(cache_line) Atomic<std::uint64_t> unreserved_span_ids_{1};
};

}  // namespace cellflow::detail
