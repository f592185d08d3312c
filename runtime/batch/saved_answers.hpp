#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/batch/saved_log.hpp"

namespace cellflow::detail {

// The logs of the answers of a batch's calls, which spare unfinished records from repeating those calls. Each worker
// node has a log of its own, so that its answers can be discarded by themselves.
//
// Threads: any number.
class SavedAnswers {
 public:
  // Returns the range that has all the logs of a workflow.
  static KeyRange all_rows(const std::string& workflow);

  SavedAnswers(CheckpointStore& store, std::string workflow, bool resumes, const GoneEntries& gone);

  bool has_earlier() const noexcept { return index_ != nullptr || gone_.has_earlier(); }
  std::optional<std::string> find(const RecordKey& key);
  void add(const std::string& source, const RecordKey& key, std::string_view answer);

  // Erases what this run has saved from the source, and saves nothing more from it.
  void discard_this_run(const std::string& source);

  // Adds to `changes` the erasure of the answers of earlier runs, or of all answers if every record succeeded. Returns
  // whether it has added anything to the gone entries.
  bool finish(bool all_succeeded, Changes& changes);

 private:
  struct Log {
    CheckpointStore::Tail tail;
    std::uint64_t first_of_this_run;
    bool is_discarded = false;
  };

  // The caller holds mutex_.
  Log& log_named(const std::string& name);
  std::string log_name(const std::string& source) const;

  CheckpointStore& store_;
  const std::string workflow_;
  const GoneEntries& gone_;

  std::mutex mutex_;
  std::map<std::string, Log> logs_;
  std::unique_ptr<ScratchIndex> index_;  // null if no earlier run has left an answer
};

}  // namespace cellflow::detail
