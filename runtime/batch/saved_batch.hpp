#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/batch/scratch_index.hpp"
#include "runtime/calls/saved_calls.hpp"
#include "runtime/records/record_key.hpp"
#include "trace/store/checkpoint_store.hpp"

namespace cellflow::detail {

// What a database holds of one workflow's batch: the results of finished records, and what exec, worker and call nodes
// gave in others. Both are logs that only grow. docs/database.md has their format.
//
// A resume reads the results beside the input, in order. Only once the two differ does it index them.
//
// Threads: one at a time calls identify(), and one save_results(). Any number call the rest.
class SavedBatch final : public SavedCalls {
 public:
  struct Definition {
    std::string workflow;
    std::string file;
    Map traits;
    bool has_effects;
    std::string record_context;
  };

  // Without `resume` it replaces what was saved. Throws CheckpointError if that is of another definition.
  // Returns something to tell the user, or nothing.
  std::string open(CheckpointStore& store, Definition definition, bool resume);

  // Gives each record its key, and its saved result if it has one.
  void identify(Chunk& chunk, const RecordFormat& format);

  // `output` is empty for a dropped record, and absent for a failed one.
  static void add_result(std::string& block, const RecordKey& key, std::optional<std::string_view> output);
  void save_results(std::string_view block);

  bool has_steps() const noexcept { return step_index_ != nullptr; }
  std::optional<std::string> find(const RecordKey& key) override;
  void add(const RecordKey& key, std::string_view result) override;

  // The whole input has been run. Returns after the commit.
  void finish(bool all_succeeded);

 private:
  struct Entry {
    std::string_view key;
    std::optional<std::string_view> value;
  };

  // The entries that a log had when this run began.
  class Cursor {
   public:
    Cursor(const CheckpointStore& store, const CheckpointStore::Tail& log);

    // It is valid until the next call.
    std::optional<Entry> next();

   private:
    const CheckpointStore* store_;
    KeyRange unread_;
    std::string block_;
    std::size_t taken_ = 0;
  };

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
  CheckpointStore::Tail steps_;

  std::unique_ptr<OccurrenceCounter> occurrences_;
  std::unique_ptr<Cursor> all_results_;
  std::unique_ptr<Cursor> next_result_;  // null once the input has left their order, or they are used up
  std::unique_ptr<ScratchIndex> result_index_;

  std::mutex steps_mutex_;
  std::unique_ptr<ScratchIndex> step_index_;  // null if none are saved
};

}  // namespace cellflow::detail
