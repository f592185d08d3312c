#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/store/format.hpp"
#include "trace/store/plan_table.hpp"
#include "trace/store/span_row.hpp"
#include "trace/store/trace_event.hpp"
#include "trace/store/write_behind.hpp"

namespace cellflow::detail {

// Turns records into rows. A transaction opens with the first write and lasts until commit().
//
// Threads: the writer's alone. After any exception it must not be used again.
class SpanStore {
 public:
  SpanStore(const std::string& path, Duration lock_timeout, bool survive_power_loss);

  const std::string& path() noexcept { return database_.connection().path(); }

  // Greater than any id that the file has ever held.
  std::int64_t first_free_run_id();

  void add(std::span<const TraceEvent> records, std::uint32_t thread);

  // The run's end and all of its spans have been added. It must stay alive until commit() returns.
  void close(RunInfo& run);

  // Counts runs that were dropped whole, and their spans.
  void add_losses(std::uint64_t runs, std::uint64_t spans);

  // The connection, inside the open transaction.
  Connection& begin();

  // If runs were deleted, their plans go too, and the space is given back.
  void commit(bool pruned);

 private:
  RunProgress& touch(RunInfo& run);
  void add_spans(std::span<const TraceEvent> spans, std::uint32_t thread);
  void write_run(const RunInfo& run);

  WritableDatabase database_;
  PlanTable plans_;
  Statement insert_run_;
  Statement update_run_;
  Statement insert_spans_;
  Statement update_losses_;
  WriteBehind write_behind_{database_.connection().wal_path()};
  SpanRow row_;
  std::vector<RunInfo*> changed_;
  bool in_transaction_ = false;
};

}  // namespace cellflow::detail
