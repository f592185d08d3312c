#pragma once

#include <cellflow/runtime.hpp>
#include <memory>

#include "durable/pruning.hpp"
#include "durable/vault.hpp"
#include "scheduler/arena.hpp"
#include "scheduler/lane.hpp"
#include "trace_writer.hpp"

namespace cellflow::detail {

// What the runs of one Runtime share. Members are destroyed in the order in which it must shut down.
class Engine {
 public:
  explicit Engine(const RuntimeOptions& options)
      : level_(checked_level(options.trace)),
        writer_(options.trace.path.empty()
                    ? nullptr
                    : std::make_shared<TraceWriter>(options.trace, options.checkpoints.survive_power_loss)),
        max_value_bytes_(options.trace.max_value_bytes),
        vault_(writer_ ? &writer_->checkpoints() : nullptr, options.checkpoints),
        arena_(options.threads) {
    if (options.checkpoints.survive_power_loss && !writer_)
      throw TraceError("survive_power_loss needs a database: set the trace's path");
    if (options.retention.max_age.count() < 0) throw TraceError("the retention's max_age is negative");
    if (options.retention.max_age.count() != 0 || options.retention.max_bytes != 0)
      janitor_.emplace(vault_, options.retention);
  }

  void flush() {
    if (writer_) writer_->flush();
    if (janitor_) janitor_->throw_if_failed();
  }

  TraceLevel level() const noexcept { return level_; }
  const std::shared_ptr<TraceWriter>& writer() const noexcept { return writer_; }
  std::size_t max_value_bytes() const noexcept { return max_value_bytes_; }
  ClaimList<Lane>& lanes() noexcept { return lanes_; }
  Vault& vault() noexcept { return vault_; }
  Arena& arena() noexcept { return arena_; }
  Atomic<std::uint64_t>& unreserved_span_ids() noexcept { return unreserved_span_ids_; }

 private:
  TraceLevel level_;
  std::shared_ptr<TraceWriter> writer_;
  std::size_t max_value_bytes_;
  Vault vault_;
  std::optional<Janitor> janitor_;
  ClaimList<Lane> lanes_;
  Arena arena_;
  alignas(cache_line) Atomic<std::uint64_t> unreserved_span_ids_{1};
};

}  // namespace cellflow::detail
