#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/batch/scratch_index.hpp"
#include "runtime/calls/saved_calls.hpp"
#include "runtime/records/chunk.hpp"
#include "runtime/records/record.hpp"
#include "runtime/records/record_key.hpp"
#include "trace/store/checkpoint_store.hpp"

namespace cellflow::detail {

// The part of a database that lets one workflow's batch be resumed. It has two logs that only grow: the results of
// finished records, and the answers of exec, worker and call nodes, which spare unfinished records from repeating
// those calls. docs/database.md describes their format.
//
// A resumed batch reads the saved results in order, side by side with the input. It builds an index of the results only
// if the input differs from that order.
//
// Threads: one thread at a time may call identify(), and one at a time save_results(). Any number may call the rest.
class SavedBatch final : public SavedCalls {
 public:
  struct Definition {
    std::string workflow;
    std::string file;
    Map traits;
    bool has_effects;
    bool saves_every_result;
    std::string record_context;  // what a record's meaning depends on besides its own text; it seeds the record keys
  };

  // Without `resume`, it replaces the saved batch. With `resume`, it throws CheckpointError if the saved batch has a
  // different definition. Returns a note for the user, or an empty string.
  std::string open(CheckpointStore& store, Definition definition, bool resume);

  // Gives each record its saved result if it has one, and its key if that or a call needs it. It stops once the results
  // fill a few megabytes, and returns how many records it has dealt with.
  std::size_t identify(Chunk& chunk, const RecordFormat& format);

  // Returns the key of a record that identify() has dealt with.
  RecordKey key_for(const InputRecord& record) const;

  // add_result() appends one entry to `block`, and save_results() appends a block to the log of results. `output` is
  // empty for a dropped record, and absent for a failed one.
  static void add_result(std::string& block, const RecordKey& key, std::optional<std::string_view> output);
  void save_results(std::string_view block);

  // Computing a result in a tile takes less time than saving it and reading it back. So a batch that has no effects,
  // and need not save every result, stops saving those once it has saved a few megabytes. It never starts again.
  // Relaxed: the flag publishes nothing, and a thread that sees it late only saves more.
  bool wants_cheap_results() const noexcept { return wants_cheap_results_.load(std::memory_order_relaxed); }

  // Whether an earlier run has saved any calls.
  bool has_saved_calls() const noexcept { return call_index_ != nullptr; }
  std::optional<std::string> find(const RecordKey& key) override;
  void add(const RecordKey& key, std::string_view result) override;

  // Marks the batch as finished, and deletes the saved calls if every record succeeded. Returns after the commit.
  void finish(bool all_succeeded);

 private:
  struct Entry {
    std::string_view key;
    std::optional<std::string_view> value;
  };

  // Reads, in order, the entries that a log had when this run began.
  class Cursor {
   public:
    Cursor(const CheckpointStore& store, const CheckpointStore::Tail& log);

    // Returns nothing at the end. The views in an entry are valid until the next call.
    std::optional<Entry> next();

   private:
    const CheckpointStore* store_;
    KeyRange unread_;
    std::string block_;
    std::size_t taken_ = 0;
  };

  bool needs_keys_in_order() const noexcept { return definition_.has_effects || earlier_runs_ != 0; }
  void check_unchanged(const Value& saved) const;
  void check_not_renamed() const;
  void open_log(CheckpointStore::Tail& log, RowKind kind, bool resume) const;
  Row header(bool finished) const;

  std::optional<std::string> saved_result(const RecordKey& key);
  static std::unique_ptr<ScratchIndex> index_of(Cursor cursor);

  CheckpointStore* store_ = nullptr;
  Definition definition_{};
  std::uint64_t seed_ = 0;
  std::int64_t earlier_runs_ = 0;
  CheckpointStore::Tail results_;
  CheckpointStore::Tail calls_;
  std::size_t bytes_saved_ = 0;
  std::atomic<bool> wants_cheap_results_{true};

  std::unique_ptr<OccurrenceCounter> occurrences_;  // null unless the workflow has effects
  std::unique_ptr<Cursor> all_results_;             // stays at the start, for building result_index_
  std::unique_ptr<Cursor> next_result_;  // null once the input has left the saved order, or the results are used up
  std::unique_ptr<ScratchIndex> result_index_;

  std::mutex calls_mutex_;
  std::unique_ptr<ScratchIndex> call_index_;  // null if no earlier run saved a call
};

}  // namespace cellflow::detail
