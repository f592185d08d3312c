#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/batch/answer_cache.hpp"
#include "runtime/batch/batch_header.hpp"
#include "runtime/batch/occurrence_counter.hpp"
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
// records, and the answers of its calls. docs/database.md describes their format.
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
    std::string result_form;             // see ResultMaker::saved_form()
    bool uses_place;                     // whether a result depends on its record's file and line
    std::uint64_t layout;                // a digest of what key_of_inputs() covers
    std::set<std::uint64_t> call_nodes;  // see CallKey::node
    Map scripts;                         // see WorkflowSpec::scripts
    std::vector<std::string> cached_nodes;
    bool caches_programs;  // whether some cached answers are known by the workflow's name
    bool has_state;
  };

  // What to do if the store has a batch of this workflow already.
  enum class IfSaved : std::uint8_t {
    replace,
    leave_alone,          // and save nothing but cached answers
    resume,               // or throw CheckpointError, if its definition is another
    resume_with_changes,  // which keeps only its answers, whatever its definition is
  };

  // Returns notes for the user.
  std::vector<std::string> open(CheckpointStore& store, Definition definition, IfSaved if_saved);

  // The request ids of the records' runs start with this, in a batch that has state.
  std::string prefix_of_runs() const { return definition_.workflow + ':' + std::to_string(header_.generation) + ':'; }
  bool resumes() const noexcept { return header_.runs != 1; }

  // Says that no run of the batch is left to go on, so that finish() lets a new batch take its place.
  void note_no_run_waits() noexcept { has_waiting_runs_ = false; }

  // Whether open() has left a saved batch alone.
  bool saves_only_to_cache() const noexcept { return stand_in_ != nullptr; }

  // Gives each record its saved result if it has one, and its key if that or a call needs it. It stops once the results
  // fill a few megabytes, and returns how many records it has dealt with.
  std::size_t identify(Chunk& chunk, const RecordLayout& layout);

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
  std::optional<std::string> find(const std::string& source, const CallKey& key) override {
    return answers_->find(source, key);
  }
  void add(const std::string& source, const CallKey& key, std::string_view answer) override {
    answers_->add(source, key, answer);
  }
  std::optional<std::string> find_cached(const RecordKey& request, std::chrono::nanoseconds oldest) override {
    return cache_->find(request, oldest);
  }
  void add_cached(const std::string& source, const RecordKey& request, std::string_view answer) override {
    cache_->add(source, request, answer);
  }

  // Erases the answers that the source has given in this run, and all results of this run, which may rest on them.
  void distrust(const std::string& source);

  // Returns once all is committed. If the run has seen the whole input, the batch is marked as finished, and what it no
  // longer needs is erased.
  void finish(bool has_seen_all);

 private:
  bool needs_keys_in_order() const noexcept { return definition_.has_effects || header_.runs != 1; }
  std::string go_on_with_state(const BatchHeader& saved, bool allows_changes);
  void check_may_replace(IfSaved if_saved) const;
  Key open_mark() const { return {RowKind::open_batch, definition_.workflow}; }
  bool has_open_runs() const { return store_->find(open_mark()) == ""; }
  std::string deal_with_saved(const BatchHeader& saved, IfSaved if_saved);
  std::string go_on_from(const BatchHeader& saved, bool allows_changes);
  std::vector<std::string> notes_on_unseen_changes(const BatchHeader& saved) const;
  void check_not_renamed() const;
  Row header_row() const { return {{RowKind::batch, definition_.workflow}, header_.encode()}; }
  std::string note_on_other_form(const BatchHeader& saved);
  RecordKey key_of_result(const InputRecord& record) const;
  RecordKey key_of_occurrence(const RecordKey& content);

  CheckpointStore* database_ = nullptr;
  CheckpointStore* store_ = nullptr;  // database_, or else stand_in_
  Definition definition_{};
  BatchHeader header_;
  bool has_outdated_results_ = false;
  bool has_waiting_runs_ = true;
  std::size_t bytes_saved_ = 0;
  std::atomic<bool> wants_cheap_results_{true};

  std::unique_ptr<CheckpointStore> stand_in_;  // takes the place of the store if a saved batch is left alone
  std::unique_ptr<AnswerCache> cache_;
  std::unique_ptr<OccurrenceCounter> occurrences_;  // null if equal records need not be told apart
  std::unique_ptr<GoneEntries> gone_;
  std::unique_ptr<SavedResults> results_;
  std::unique_ptr<SavedAnswers> answers_;
};

}  // namespace cellflow::detail
