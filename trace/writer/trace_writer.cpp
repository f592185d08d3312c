#include "trace/writer/trace_writer.hpp"

#include <algorithm>
#include <atomic>
#include <cellflow/detail/atomic.hpp>
#include <cellflow/error.hpp>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <span>
#include <utility>

#include "state/cells/span_log.hpp"
#include "trace/store/span_store.hpp"
#include "trace/writer/quiet_thread.hpp"

namespace cellflow::detail {
namespace {

// A span is promised to be committed within 100 ms. Waiting half of that leaves the other half for the round itself.
constexpr std::chrono::milliseconds commit_interval{50};

std::size_t blocks_for(std::size_t spans) noexcept {
  constexpr std::size_t most = std::size_t{1} << 40U;
  return (std::min(spans, most) + TraceQueue::block_events - 1) / TraceQueue::block_events;
}

}  // namespace

void check_level(TraceLevel level, bool has_database) {
  if (level >= TraceLevel::spans && !has_database)
    throw TraceError("this trace level needs a database: set the trace's path, or use TraceLevel::memory");
}

TraceLevel checked_level(const TraceOptions& options) {
  const TraceLevel level = options.level.value_or(options.path.empty() ? TraceLevel::off : TraceLevel::spans);
  check_level(level, !options.path.empty());
  if (options.queue_spans == 0) throw TraceError("the trace's queue_spans must be at least 1");
  if (options.lock_timeout.is_negative()) throw TraceError("the trace's lock_timeout is negative");
  return level;
}

TraceWriter::TraceWriter(TraceOptions options, bool survive_power_loss)
    : options_(std::move(options)),
      level_(checked_level(options_)),
      survive_power_loss_(survive_power_loss),
      store_(std::make_unique<SpanStore>(options_.path, options_.lock_timeout, survive_power_loss)),
      path_(store_->path()),
      queue_(blocks_for(options_.queue_spans), options_.when_full, [this] { wake_signal_.signal(); }),
      checkpoints_(&add_checkpoint_store()),
      next_run_id_(store_->first_free_run_id()),
      next_run_id_when_idle_(store_->first_free_run_id()),
      thread_(start_quiet_thread("cellflow-trace", [this] { work(); })) {}

TraceWriter::~TraceWriter() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_signal_.signal();
  thread_.join();
}

// The load of asleep_ is relaxed, because the store calls this function under its mutex, and wait_for_work() takes that
// mutex after it has set the flag.
SqliteStore& TraceWriter::add_checkpoint_store() {
  return checkpoint_stores_.emplace_back(path_, [this](bool urgent) {
    if (urgent || asleep_.load(std::memory_order_relaxed)) wake_signal_.signal();
  });
}

RunInfo* TraceWriter::start_run(const TraceQueue::Claim& buffer, std::unique_ptr<RunInfo> run) {
  // Relaxed: the flag is only a hint to take the mutex, which guards the failure itself.
  if (failed_.load(std::memory_order_relaxed) && options_.when_full == WhenFull::wait) throw_if_failed();
  // Sequentially consistent, here and in wait_for_work(): either this thread sees that the writer is asleep, or the
  // writer sees the new id.
  run->id = next_run_id_.fetch_add(1, std::memory_order_seq_cst);
  if (asleep_.load(std::memory_order_seq_cst)) wake_signal_.signal();
  if (queue_.admits_runs() && queue_.push(buffer, {.run = run.get(), .kind = TraceEvent::Kind::run_start}))
    return run.release();
  // Relaxed, in both additions: the counts publish nothing.
  dropped_runs_.fetch_add(1, std::memory_order_relaxed);
  all_dropped_runs_.fetch_add(1, std::memory_order_relaxed);
  return nullptr;
}

void TraceWriter::end_run(const TraceQueue::Claim& buffer, RunInfo* run) noexcept {
  if (run != nullptr) queue_.push(buffer, {.run = run, .kind = TraceEvent::Kind::run_end});
}

void TraceWriter::count_dropped_span(RunInfo* run) noexcept {
  Atomic<std::uint64_t>& count = run != nullptr ? run->dropped_spans : spans_of_dropped_runs_;
  // Relaxed, in both additions: the counts publish nothing.
  count.fetch_add(1, std::memory_order_relaxed);
  all_dropped_spans_.fetch_add(1, std::memory_order_relaxed);
}

void TraceWriter::wait_for_commit() noexcept {
  std::unique_lock lock(mutex_);
  ++flushes_asked_;
  const std::uint64_t ticket = flushes_asked_;
  wake_signal_.signal();
  committed_.wait(lock, [&] { return flushes_done_ >= ticket; });
}

void TraceWriter::flush() {
  if (::getpid() != process_) {
    throw TraceError("cannot use the database here: it was opened before fork(), and the parent process writes it");
  }
  wait_for_commit();
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  if (report_of_losses_) std::rethrow_exception(std::exchange(report_of_losses_, nullptr));
}

void TraceWriter::restart() noexcept {
  if (::getpid() != process_) return;
  {
    const std::lock_guard lock(mutex_);
    restart_asked_ = true;
  }
  wait_for_commit();
}

// A disk that is nearly full lets the database open, and fails again at once. So there is at most one restart a second.
void TraceWriter::reopen() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_restart_ || !std::filesystem::exists(path_)) return;
  auto store = std::make_unique<SpanStore>(path_, options_.lock_timeout, survive_power_loss_);
  store->add_losses(lost_runs_, 0);
  store->commit(/*pruned=*/false);
  const std::uint64_t ended_runs = std::exchange(lost_runs_, 0);

  // Another writer may have had the file meanwhile. Sequentially consistent, in both: see start_run().
  const std::int64_t skipped =
      std::max<std::int64_t>(store->first_free_run_id() - next_run_id_.load(std::memory_order_seq_cst), 0);
  const std::int64_t first_id = next_run_id_.fetch_add(skipped, std::memory_order_seq_cst) + skipped;
  next_run_id_when_idle_ += skipped;
  store->start_at_run(first_id);
  const std::uint64_t runs = ended_runs + static_cast<std::uint64_t>(first_id - next_run_id_when_idle_);
  const std::exception_ptr report = std::make_exception_ptr(TraceError(
      "the database works again after a failure (" + cause_of_failure_ + "). The traces of " + std::to_string(runs) +
      " runs are missing or incomplete. Durable runs that were under way have failed, and recover() or resume() goes " +
      "on from their last saved checkpoints"));

  SqliteStore& failed_store = checkpoints();
  checkpoints_.store(&add_checkpoint_store(), std::memory_order_release);  // Release: see checkpoints().
  failed_store.retire();
  store_ = std::move(store);
  next_restart_ = now + std::chrono::seconds(1);
  const std::lock_guard lock(mutex_);
  failure_ = nullptr;
  report_of_losses_ = report;
  failed_.store(false, std::memory_order_relaxed);  // Relaxed: see fail().
}

void TraceWriter::throw_if_failed() const {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void TraceWriter::fail() noexcept {
  checkpoints().release_statements();
  store_.reset();
  std::exception_ptr failure;
  try {
    cause_of_failure_ = current_exception_message();
    throw TraceError("nothing more is being stored: " + cause_of_failure_);
  } catch (...) {
    failure = std::current_exception();
  }
  {
    const std::lock_guard lock(mutex_);
    failure_ = failure;
  }
  checkpoints().fail(failure);
  // Relaxed: the flag only tells start_run() to take the mutex.
  failed_.store(true, std::memory_order_relaxed);
  try {
    try {
      std::rethrow_exception(failure);
    } catch (const TraceError& error) {
      if (options_.on_error) options_.on_error(error);
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): flush() still reports the failure itself
  }
}

template <class Write>
void TraceWriter::unless_failed(Write write) noexcept {
  try {
    if (store_) write(*store_);
  } catch (...) {
    fail();
  }
}

void TraceWriter::store_events(std::span<TraceEvent> events, std::uint32_t thread, const SpanRow* row) noexcept {
  unless_failed([&](SpanStore& store) { store.add(events, thread, row); });
  if (row != nullptr) return;  // the events are all spans
  for (const TraceEvent& event : events) {
    if (event.kind != TraceEvent::Kind::run_end) continue;
    event.run->next_ended = ended_;
    ended_ = event.run;
  }
}

bool TraceWriter::write_round() noexcept {
  const TraceQueue::Consume consume = [this](std::span<TraceEvent> events, std::uint32_t thread, const SpanRow* row) {
    store_events(events, thread, row);
  };
  queue_.sweep(consume);

  // A run's spans were pushed before its end, but possibly to buffers that the sweep had already passed. A second sweep
  // therefore completes the runs that have ended. Any ends that the second sweep finds belong to the next round.
  RunInfo* closing = std::exchange(ended_, nullptr);
  const bool ended_a_run = closing != nullptr;
  if (ended_a_run) queue_.sweep(consume);

  // Relaxed, in both exchanges: the counts publish nothing.
  const std::uint64_t dropped_runs = dropped_runs_.exchange(0, std::memory_order_relaxed);
  const std::uint64_t dropped_spans = spans_of_dropped_runs_.exchange(0, std::memory_order_relaxed);
  const bool has_checkpoints = checkpoints().start_round();
  std::uint64_t lost_runs = 0;
  unless_failed([&](SpanStore& store) {
    const bool pruned = has_checkpoints && checkpoints().write_round(store.begin());
    for (RunInfo* run = closing; run != nullptr; run = run->next_ended) {
      store.close(*run);
      if (!store.stores(*run)) ++lost_runs;
    }
    if (dropped_runs + lost_runs + dropped_spans != 0) store.add_losses(dropped_runs + lost_runs, dropped_spans);
    store.commit(pruned);
  });
  if (!store_) {
    lost_runs = 0;
    for (const RunInfo* run = closing; run != nullptr; run = run->next_ended) ++lost_runs;
    lost_runs_ += lost_runs + dropped_runs;
  }
  all_dropped_runs_.fetch_add(lost_runs, std::memory_order_relaxed);  // Relaxed: the count publishes nothing.
  checkpoints().finish_round();

  next_run_id_when_idle_ += static_cast<std::int64_t>(dropped_runs);
  while (closing != nullptr) {
    RunInfo* const next = closing->next_ended;
    delete closing;
    closing = next;
    ++next_run_id_when_idle_;
  }
  return ended_a_run || has_checkpoints;
}

void TraceWriter::wait_for_work(std::chrono::steady_clock::time_point round_start, bool busy) noexcept {
  if (queue_.backlogged()) return;
  // While runs keep coming, they share one commit, and none of them pays for waking this thread.
  if (busy) {
    wake_signal_.wait_until(round_start + commit_interval);
    return;
  }
  // Sequentially consistent, in this store and the load below: they pair with the two accesses in start_run().
  asleep_.store(true, std::memory_order_seq_cst);
  const bool idle =
      next_run_id_.load(std::memory_order_seq_cst) == next_run_id_when_idle_ && !checkpoints().has_pending();
  if (idle) wake_signal_.wait();
  asleep_.store(false, std::memory_order_relaxed);  // Relaxed: a stale `true` costs one needless wake-up.
  if (!idle) wake_signal_.wait_until(round_start + commit_interval);
}

void TraceWriter::work() noexcept {
  for (;;) {
    wake_signal_.reset();
    std::unique_lock lock(mutex_);
    const std::uint64_t ticket = flushes_asked_;
    const bool stopping = stopping_;
    const bool restarts = std::exchange(restart_asked_, false);
    lock.unlock();

    const auto round_start = std::chrono::steady_clock::now();
    const bool busy = write_round();
    if (stopping) break;
    try {
      if (restarts && !store_) reopen();
    } catch (...) {  // NOLINT(bugprone-empty-catch): the writer keeps the failure that it has
    }

    lock.lock();
    flushes_done_ = ticket;
    lock.unlock();
    committed_.notify_all();
    wait_for_work(round_start, busy);
  }
  checkpoints().release_statements();
  store_.reset();  // Closing the database writes to it, so this thread must do the closing.
}

}  // namespace cellflow::detail
