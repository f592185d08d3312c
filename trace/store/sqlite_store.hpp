#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>

#include "trace/store/checkpoint_store.hpp"
#include "trace/store/sqlite.hpp"
#include "trace/store/sqlite_rows.hpp"

namespace cellflow::detail {

// The store in a database. Writes gather here, and the trace's writer commits all that has gathered with each of its
// transactions: one commit serves every run. Reads have a connection of their own.
//
// Threads: as CheckpointStore; the members from start_round() on are the writer's.
class SqliteStore final : public CheckpointStore {
 public:
  // `wake` asks for a round: at once if it is urgent, and otherwise within the usual interval.
  SqliteStore(std::string path, std::function<void(bool urgent)> wake);
  ~SqliteStore() override;

  void write(Changes changes) override;
  void append(Tail& tail, std::string_view entry) override;
  bool when_settled(std::function<void()> then) override;
  void throw_if_failed() const override;
  void wait_until_committed() override;
  std::vector<Row> read(const KeyRange& range, std::size_t limit, Order order) const override;
  std::uint64_t bytes() const override;
  std::optional<std::int64_t> prune_traces(std::int64_t cutoff_ns) override;

  // Takes what has gathered, and says whether there is anything to write.
  bool start_round() noexcept;
  bool write_round(Connection& connection);  // whether it has pruned traces
  void finish_round() noexcept;              // after the commit, or after fail()

  bool has_pending() const noexcept;
  void fail(std::exception_ptr failure) noexcept;
  void release_statements() noexcept;  // before the writing connection closes

 private:
  struct Batch {
    bool has_writes() const noexcept { return !changes.empty() || prune_before_ns.has_value(); }

    Changes changes;
    std::size_t bytes = 0;
    std::optional<std::int64_t> prune_before_ns;
    std::vector<std::function<void()>> waiters;
  };

  struct Reader;

  // Returns with the lock held, and the batch open to more.
  std::unique_lock<std::mutex> wait_for_room();
  Reader& reader() const;

  const std::string path_;
  const std::function<void(bool)> wake_;

  mutable std::mutex mutex_;
  std::condition_variable room_;
  std::condition_variable committed_;
  Batch pending_;
  std::uint64_t round_ = 1;  // that will take what is pending
  bool writing_ = false;
  std::exception_ptr failure_;

  Batch current_;  // the writer's alone, as is the next
  std::optional<SqliteRowWriter> writer_;

  mutable std::mutex read_mutex_;
  mutable std::unique_ptr<Reader> reader_;
};

}  // namespace cellflow::detail
