#pragma once

#include <unistd.h>

#include <atomic>
#include <cellflow/detail/atomic.hpp>
#include <cellflow/tracer.hpp>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "trace/store/sqlite_store.hpp"
#include "trace/writer/trace_queue.hpp"
#include "trace/writer/wake_signal.hpp"

namespace cellflow::detail {

class SpanStore;

// Returns the trace level that the options select. Throws TraceError if the options are invalid.
TraceLevel checked_level(const TraceOptions& options);

// Throws TraceError if the level needs a database, and there is none.
void check_level(TraceLevel level, bool has_database);

// The background thread that drains the trace queue into SQLite. It works in rounds, with one transaction for each
// round. Checkpoints are committed in the same transactions.
//
// A run's row is marked as ended only in a transaction that also stores the last of its spans. After a failure the
// writer stores nothing, but it keeps draining the queue, so that no producer waits for it. restart() opens the
// database again, with a new store of checkpoints. The old store stays failed, so no log that has lost an entry can get
// another.
//
// Threads:  any number may call anything at once, but not during destruction.
// Progress: recording is as for TraceQueue::push(); flush() blocks. While no run is open, the thread sleeps.
class TraceWriter {
 public:
  explicit TraceWriter(TraceOptions options, bool survive_power_loss = false);
  TraceWriter(const TraceWriter&) = delete;
  TraceWriter& operator=(const TraceWriter&) = delete;
  ~TraceWriter();  // waits for the last commit

  const TraceOptions& options() const noexcept { return options_; }
  TraceLevel level() const noexcept { return level_; }
  const std::string& path() const noexcept { return path_; }
  ClaimList<TraceQueue::Buffer>& buffers() noexcept { return queue_.buffers(); }

  // Acquire: pairs with the release in reopen(), which has made the store.
  SqliteStore& checkpoints() noexcept { return *checkpoints_.load(std::memory_order_acquire); }

  // If the writer has failed, this waits while it tries to open the database again.
  void restart_if_failed() noexcept {
    if (failed_.load(std::memory_order_relaxed)) restart();  // Relaxed: the flag is only a hint to take the mutex.
  }

  // Gives the run its id and takes ownership of it. Returns null if the whole run is dropped; add_span() and end_run()
  // accept a null run. Throws the writer's failure, unless dropping is allowed.
  RunInfo* start_run(const TraceQueue::Claim& buffer, std::unique_ptr<RunInfo> run);

  void add_span(const TraceQueue::Claim& buffer, TraceEvent&& span) noexcept {
    RunInfo* run = span.run;
    const bool counts = !span.only_corrects_time();
    if ((run == nullptr || !queue_.push(buffer, std::move(span))) && counts) count_dropped_span(run);
  }

  // Every span of the run must have been added. The run must not be touched afterwards.
  void end_run(const TraceQueue::Claim& buffer, RunInfo* run) noexcept;

  void count_dropped_span(RunInfo* run) noexcept;

  // These totals count from the start of the writer. Relaxed, in both loads: the counts publish nothing.
  std::uint64_t all_dropped_spans() const noexcept { return all_dropped_spans_.load(std::memory_order_relaxed); }
  std::uint64_t all_dropped_runs() const noexcept { return all_dropped_runs_.load(std::memory_order_relaxed); }
  std::size_t backlog() const noexcept { return queue_.backlog(); }

  // Returns once all that was added before the call is committed, or the writer has failed.
  void wait_for_commit() noexcept;

  // Calls wait_for_commit(), and then throws the writer's failure if there is one. After a restart it throws once, to
  // say what was lost.
  void flush();

 private:
  void throw_if_failed() const;
  void work() noexcept;
  bool write_round() noexcept;  // returns whether it ended a run or stored a checkpoint
  void store_events(std::span<TraceEvent> events, std::uint32_t thread, const SpanRow* row) noexcept;
  void wait_for_work(std::chrono::steady_clock::time_point round_start, bool busy) noexcept;
  void fail() noexcept;
  void restart() noexcept;
  void reopen();
  SqliteStore& add_checkpoint_store();

  template <class Write>
  void unless_failed(Write write) noexcept;

  const TraceOptions options_;
  const TraceLevel level_;
  const bool survive_power_loss_;
  const pid_t process_ = ::getpid();  // the child of a fork() has the object, but not its thread
  std::unique_ptr<SpanStore> store_;  // used only by the writer thread; null after a failure
  const std::string path_;
  WakeSignal wake_signal_;
  TraceQueue queue_;
  std::list<SqliteStore> checkpoint_stores_;  // one for each time that the database was opened
  std::atomic<SqliteStore*> checkpoints_;     // the last of those

  // These members are written as runs start.
  alignas(cache_line) Atomic<std::int64_t> next_run_id_;
  Atomic<bool> asleep_{false};
  Atomic<bool> failed_{false};
  Atomic<std::uint64_t> dropped_runs_{0};
  Atomic<std::uint64_t> spans_of_dropped_runs_{0};
  Atomic<std::uint64_t> all_dropped_spans_{0};
  Atomic<std::uint64_t> all_dropped_runs_{0};

  // Only the writer thread uses these members.
  alignas(cache_line) std::int64_t next_run_id_when_idle_;  // equals next_run_id_ when no run is open
  RunInfo* ended_ = nullptr;
  std::uint64_t lost_runs_ = 0;  // those that have ended since the failure
  std::string cause_of_failure_;
  std::chrono::steady_clock::time_point next_restart_{};

  mutable std::mutex mutex_;
  std::condition_variable committed_;
  std::uint64_t flushes_asked_ = 0;
  std::uint64_t flushes_done_ = 0;
  bool stopping_ = false;
  bool restart_asked_ = false;
  std::exception_ptr failure_;
  std::exception_ptr report_of_losses_;

  std::thread thread_;
};

}  // namespace cellflow::detail
