#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/batch/saved_answers.hpp"
#include "runtime/batch/saved_log.hpp"
#include "runtime/batch/saved_results.hpp"
#include "runtime/calls/saved_calls.hpp"
#include "runtime/records/chunk.hpp"
#include "runtime/records/record.hpp"
#include "runtime/records/record_key.hpp"
#include "trace/store/checkpoint_store.hpp"

namespace cellflow::detail {

// The part of a database that lets one workflow's batch be resumed: what the batch is, the results of its finished
// records, and the answers of its exec, worker and call nodes. docs/database.md describes their format.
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
    std::string record_context;  // what a record's meaning depends on besides its own text; it seeds content_key()
  };

  // Without `resume`, it replaces the saved batch. With `resume`, it throws CheckpointError if the saved batch has a
  // different definition. Returns a note for the user, or an empty string.
  std::string open(CheckpointStore& store, Definition definition, bool resume);

  // Gives each record its saved result if it has one, and its key if that or a call needs it. It stops once the results
  // fill a few megabytes, and returns how many records it has dealt with.
  std::size_t identify(Chunk& chunk, const RecordFormat& format, const RecordLayout& layout);

  // Appends the result of a record that identify() has dealt with to `block`, for save_results(). `output` is empty for
  // a dropped record, and absent for a failed one.
  void add_result(std::string& block, const InputRecord& record, std::optional<std::string_view> output) const;
  void save_results(std::string_view block);

  // Whether a result from an earlier run must be added too.
  bool needs_saving_again(const InputRecord& record) const noexcept { return results_->needs_saving_again(record); }

  // Computing a result in a tile takes less time than saving it and reading it back. So a batch that has no effects,
  // and need not save every result, stops saving those once it has saved a few megabytes. It never starts again.
  // Relaxed: the flag publishes nothing, and a thread that sees it late only saves more.
  bool wants_cheap_results() const noexcept { return wants_cheap_results_.load(std::memory_order_relaxed); }

  // Whether an earlier run may have saved any calls.
  bool has_saved_calls() const noexcept { return answers_->has_earlier(); }
  std::optional<std::string> find(const RecordKey& key) override { return answers_->find(key); }
  void add(const std::string& source, const RecordKey& key, std::string_view answer) override {
    answers_->add(source, key, answer);
  }

  // Erases the answers that the source has given in this run, and all results of this run, which may rest on them.
  void distrust(const std::string& source);

  // Marks the batch as finished, and erases what it no longer needs. Returns after the commit.
  void finish(bool all_succeeded);

 private:
  bool needs_keys_in_order() const noexcept { return definition_.has_effects || earlier_runs_ != 0; }
  void check_unchanged(const Value& saved) const;
  void check_not_renamed() const;
  Row header(bool finished) const;
  RecordKey key_of_occurrence(const RecordKey& content);

  CheckpointStore* store_ = nullptr;
  Definition definition_{};
  std::uint64_t seed_ = 0;
  std::int64_t earlier_runs_ = 0;
  bool has_old_keys_ = false;  // whether some entry may have the kind of key that InputRecord::old_key is
  std::size_t bytes_saved_ = 0;
  std::atomic<bool> wants_cheap_results_{true};

  std::unique_ptr<OccurrenceCounter> occurrences_;  // null unless the workflow has effects
  std::unique_ptr<GoneEntries> gone_;
  std::unique_ptr<SavedResults> results_;
  std::unique_ptr<SavedAnswers> answers_;
};

}  // namespace cellflow::detail
