#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/batch/earlier_answers.hpp"
#include "runtime/batch/saved_log.hpp"
#include "runtime/calls/saved_calls.hpp"

namespace cellflow::detail {

// The logs of the answers of a batch's calls, which spare its records from repeating those calls after an interruption
// or an edit. Each worker node has a log of its own, so that its answers can be discarded by themselves.
//
// Threads: any number.
class SavedAnswers {
 public:
  struct Settings {
    std::string workflow;
    std::uint64_t run;  // counted from 1; any later one resumes
    EarlierAnswers::Today today;
  };

  SavedAnswers(CheckpointStore& store, Settings settings, const GoneEntries& gone);

  bool has_earlier_logs() const noexcept { return has_earlier_logs_; }
  bool has_earlier() const noexcept { return has_earlier_logs_ || gone_.has_earlier(); }
  std::optional<std::string> find(const std::string& source, const CallKey& key);
  void add(const std::string& source, const CallKey& key, std::string_view answer);

  // Erases what this run has saved from the source, and saves nothing more from it.
  void discard_this_run(const std::string& source);

  // Drops the entries that have been replaced, and moves those whose record is not in the input to the gone entries.
  // The erasure of their old rows is added to `changes`. `may_have_lost_records` is false if no record can have left
  // the input. Returns whether it has added anything to the gone entries.
  bool finish(const std::function<bool(const RecordKey&)>& is_in_input, bool may_have_lost_records, Changes& changes);

 private:
  struct Log {
    CheckpointStore::Tail tail;
    std::uint64_t first_of_this_run;
    bool is_discarded = false;
  };

  // The caller of these holds mutex_.
  EarlierAnswers& earlier();
  Log& log_named(const std::string& name);
  void append(const std::string& log, const RecordKey& key, std::string_view value);
  void save(const std::string& source, const CallKey& key, SavedAnswer saved);

  CheckpointStore& store_;
  const Settings settings_;
  const GoneEntries& gone_;
  bool has_earlier_logs_ = false;

  std::mutex mutex_;
  std::map<std::string, Log> logs_;
  std::unique_ptr<EarlierAnswers> earlier_;  // is read when it is first needed
  std::uint64_t last_serial_ = 0;
};

}  // namespace cellflow::detail
