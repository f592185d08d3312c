#pragma once

#include <cellflow/runtime.hpp>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <variant>

#include "runtime/batch/batch_options.hpp"
#include "runtime/batch/batch_output.hpp"
#include "runtime/batch/batch_plan.hpp"
#include "runtime/batch/saved_batch.hpp"
#include "runtime/threads/stop_state.hpp"

namespace cellflow::detail {

// Runs a batch whose workflow has state. Each record is a run of its own, which is submitted in the order of the input,
// and so has its turn in its session in that order. With a database the run is durable, and its request id comes from
// the record's key. That is why no record is applied twice.
//
// Threads: one at a time.
class RecordRuns {
 public:
  using NextChunk = std::function<std::shared_ptr<const Chunk>(const std::stop_token&)>;
  using Note = std::function<void(const std::string& text)>;

  // `saved` is null without a database. All the arguments must outlive this object.
  RecordRuns(Runtime& runtime, const WorkflowSpec& spec, const BatchPlan& plan, const BatchOptions& options,
             BatchOutput& output, SavedBatch* saved);
  RecordRuns(const RecordRuns&) = delete;
  RecordRuns& operator=(const RecordRuns&) = delete;
  ~RecordRuns() { stop_runs_.request_stop(); }

  // Runs all records, and writes their results in order. Throws Error, also if it is stopped.
  void run(const NextChunk& next_chunk, const Note& note, const std::stop_token& stop);

  // Returns the session of a record, or nothing if it has none or cannot be read.
  static std::optional<std::string> session_of(const InputRecord& record, const RecordPlan& plan,
                                               const RecordLayout& layout);

 private:
  // A string is what is saved of a result, and is empty for a dropped record.
  using Outcome = std::variant<std::string, Failure, RunHandle>;

  struct Started {
    std::shared_ptr<const Chunk> chunk;
    std::size_t position;
    Outcome outcome;
    std::string earlier_error{};  // that of the run's last attempt, if it had failed
  };

  void start(Started& started);
  RunOptions options_for(const InputRecord& record, std::string session) const;
  void write_first(std::size_t most_left, const std::stop_token& stop);
  void wait_for_run(Started& started);
  void end_leftover_runs(const Note& note);

  Runtime& runtime_;
  const WorkflowSpec& spec_;
  const BatchPlan& plan_;
  const BatchOptions& options_;
  BatchOutput& output_;
  SavedBatch* const saved_;
  CheckpointStore& store_;
  std::optional<Memory> memory_of_test_;
  std::stop_source stop_runs_ = make_stop_source();
  std::deque<Started> window_;
  std::set<std::string> paused_runs_;
};

}  // namespace cellflow::detail
