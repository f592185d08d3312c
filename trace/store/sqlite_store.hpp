#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/store/checkpoint_store.hpp"
#include "trace/store/sqlite.hpp"
#include "trace/store/sqlite_rows.hpp"

namespace cellflow::detail {

// The CheckpointStore that keeps its rows in a database. Writes collect here, and the trace writer commits all pending
// writes in each of its transactions (a round), so one commit serves every run. Reads use a separate connection.
//
// Threads: as for CheckpointStore. Only the writer thread calls start_round() and the functions declared after it.
class SqliteStore final : public CheckpointStore {
 public:
  // `wake` asks the writer for a round: at once if `urgent` is true, and otherwise within the usual interval.
  SqliteStore(std::string path, std::function<void(bool urgent)> wake);
  ~SqliteStore() override;

  void write(Changes changes) override;
  void append(Tail& tail, std::string_view entry) override;
  bool when_settled(std::function<void()> then) override;
  void throw_if_failed() const override;
  void wait_until_committed() override;
  std::vector<Row> read(const KeyRange& range, ReadLimit limit, Order order) const override;
  std::uint64_t bytes() const override;
  std::optional<std::int64_t> prune_traces(std::int64_t cutoff_ns) override;

  // Takes the pending writes for this round, and returns whether there is anything to write.
  bool start_round() noexcept;
  bool write_round(Connection& connection);  // returns whether it pruned traces
  void finish_round() noexcept;              // call this after the commit, or after fail()

  bool has_pending() const noexcept;
  void fail(std::exception_ptr failure) noexcept;
  void release_statements() noexcept;  // call this before the writing connection closes

  // Is called on a store that has failed, when a new one takes its place. From then on, reads throw too.
  void retire() noexcept;

 private:
  // Everything that one round will commit, and the callbacks that wait for that commit.
  struct PendingWrites {
    bool has_writes() const noexcept { return !changes.empty() || prune_before_ns.has_value(); }

    Changes changes;
    std::size_t bytes = 0;
    std::size_t appended_blocks = 0;  // of the logs of runs
    std::optional<std::int64_t> prune_before_ns;
    std::vector<std::function<void()>> waiters;
  };

  struct Reader;

  // Waits until pending_ can take more writes, and returns with mutex_ locked.
  std::unique_lock<std::mutex> wait_for_room();
  void gather_waiters(std::unique_lock<std::mutex>& lock) noexcept;
  Reader& reader() const;

  const std::string path_;
  const std::function<void(bool)> wake_;

  mutable std::mutex mutex_;
  std::condition_variable room_;
  std::condition_variable committed_;
  std::condition_variable gathered_;
  std::size_t expected_waiters_ = 0;
  PendingWrites pending_;
  std::uint64_t round_ = 1;  // the number of the round that will take pending_
  bool writing_ = false;
  std::exception_ptr failure_;

  // Only the writer thread uses current_ and writer_.
  PendingWrites current_;
  std::optional<SqliteRowWriter> writer_;

  mutable std::mutex read_mutex_;
  mutable std::unique_ptr<Reader> reader_;
  bool is_retired_ = false;
};

}  // namespace cellflow::detail
