#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/batch/saved_log.hpp"

namespace cellflow::detail {

// The log of the results of a batch's records. A finished batch leaves it in the order of its input.
//
// A resumed batch reads the log side by side with the input. From the first record that differs or had failed, it saves
// every result anew, and when it finishes it erases the old entries from there on. It indexes those old entries only if
// the order differs. So the cost of a run follows its own input and that of the run before it, and no earlier one.
//
// Threads: one at a time may call find(), and then finish(). Any number may call the rest.
class SavedResults {
 public:
  enum class Earlier : std::uint8_t {
    none,      // the log starts anew
    in_order,  // no record has two entries
    any,
  };

  // `gone` is null if the results of records that have left the input are not worth keeping.
  SavedResults(CheckpointStore& store, const std::string& workflow, Earlier earlier, const GoneEntries* gone);

  // Must be called for each record in the order of the input. An empty result is that of a dropped record.
  std::optional<std::string> find(const InputRecord& record);

  // Whether a result that find() has given must be saved again.
  // Relaxed: the number is set before that record's result exists, and is too high for earlier records either way.
  bool needs_saving_again(const InputRecord& record) const noexcept {
    return record.index >= first_saved_anew_.load(std::memory_order_relaxed);
  }

  void append(std::string_view block);

  // Erases what this run has saved, and saves nothing more.
  void discard_this_run();

  // Adds the erasure of the old entries to `changes`. Returns whether it has added anything to the gone entries.
  bool finish(Changes& changes);

 private:
  void start_saving_anew(std::uint64_t index);
  std::optional<std::string> look_up(const RecordKey& key);

  CheckpointStore& store_;
  const GoneEntries* const gone_;
  const bool is_in_order_;

  std::mutex mutex_;
  CheckpointStore::Tail tail_;  // guarded by mutex_, as is is_discarded_
  bool is_discarded_ = false;
  const KeyRange this_run_;

  std::optional<LogCursor> cursor_;  // empty once the old entries are used up, or indexed
  std::unique_ptr<ScratchIndex> index_;
  Changes erasure_;
  std::atomic<std::uint64_t> first_saved_anew_{UINT64_MAX};
};

}  // namespace cellflow::detail
