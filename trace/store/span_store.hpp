#pragma once

#include <cellflow/duration.hpp>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "trace/store/format.hpp"
#include "trace/store/plan_table.hpp"
#include "trace/store/span_row.hpp"
#include "trace/store/trace_event.hpp"
#include "trace/store/write_behind.hpp"

namespace cellflow::detail {

// Turns trace events into database rows. A transaction opens with the first write and lasts until commit().
//
// Threads: only the writer thread. After any exception, the SpanStore must not be used again.
class SpanStore {
 public:
  SpanStore(const std::string& path, Duration lock_timeout, bool survive_power_loss);

  const std::string& path() noexcept { return database_.connection().path(); }

  // Returns an id greater than any run id that the file has ever held.
  std::int64_t first_free_run_id();

  // The runs with lower ids began before a failure of the database, so add() and close() pass over them.
  void start_at_run(std::int64_t id) noexcept { first_run_id_ = id; }
  bool stores(const RunInfo& run) const noexcept { return run.id >= first_run_id_; }

  // `row` is null, or holds all of the events already.
  void add(std::span<const TraceEvent> events, std::uint32_t thread, const SpanRow* row);

  // Call this once the run's end and all of its spans have been added. `run` must stay alive until commit() returns.
  void close(RunInfo& run);

  // Counts runs that were dropped whole, and their spans.
  void add_losses(std::uint64_t runs, std::uint64_t spans);

  // Opens a transaction if none is open, and returns the connection.
  Connection& begin();

  // `pruned` says that runs were deleted. Their unused plans are then deleted too, and the free space is released.
  void commit(bool pruned);

 private:
  RunProgress& mark_changed(RunInfo& run);
  void add_spans(std::span<const TraceEvent> spans, std::uint32_t thread);
  void add_formatted_spans(std::span<const TraceEvent> spans, std::uint32_t thread, const SpanRow& row);
  void insert_row(const RunInfo& run, std::uint32_t thread, const SpanRow& row);
  void write_run(const RunInfo& run);

  WritableDatabase database_;
  PlanTable plans_;
  Statement insert_run_;
  Statement update_run_;
  Statement insert_spans_;
  Statement insert_part_;
  Statement update_losses_;
  WriteBehind write_behind_{database_.connection().wal_path()};
  SpanRow row_;
  std::vector<RunInfo*> changed_;
  std::int64_t first_run_id_ = 0;
  bool in_transaction_ = false;
};

}  // namespace cellflow::detail
