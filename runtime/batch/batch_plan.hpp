#pragma once

#include <cellflow/plan.hpp>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "runtime/batch/record_result.hpp"
#include "runtime/calls/saved_calls.hpp"
#include "runtime/records/record.hpp"
#include "runtime/workflow/lowering.hpp"
#include "runtime/workflow/record_plan.hpp"
#include "runtime/workflow/spec.hpp"

namespace cellflow::detail {

// The callbacks and settings that a batch's plan is made with.
struct BatchParts {
  std::function<void()> finish{};  // called after the last result, unless the stream has failed
  std::function<void(const std::stop_token&)> run_records{};  // see BatchPlan::record_plan
  std::shared_ptr<SavedCalls> saved_calls{};                  // null if calls are not saved
  bool skips = false;  // whether a record can have a saved result, or be recalled
  ResultFormat result_format{};
  std::size_t threads = 1;
  CallEvents call_events{};
  std::uint64_t max_failures = 0;  // 0 means any number
  bool runs = true;                // false for a plan that is only checked or drawn
  std::optional<Mocks> mocks{};
  std::size_t ranks = 1;  // the processes that share its rate limits
};

// A plan that runs a workflow as the body of a stream over records. The plan's input is "records", a
// ChunkInput whose items are InputRecords.
//
// A result is null for a record that `where` dropped, and false for a recalled record (see InputRecord::recalled).
// Any other result is a string that the ResultMaker has made.
struct BatchPlan {
  // `spec` must outlive the plan. Throws WorkflowError.
  static BatchPlan make(const WorkflowSpec& spec, const Map& params, const Functions& functions, BatchParts parts);

  Plan plan;
  std::shared_ptr<ResultMaker> results;  // its keep_columns() must be called before the plan runs
  std::shared_ptr<CallServices> calls;
  std::vector<std::string> warnings;
  std::deque<OutlineItem> outline;
  bool has_effects;  // whether there is a call node of any kind, or state
  bool waits;        // whether some node can wait
  Caching caching;
  CallLoad load;

  // This is set if the workflow has state. Each record is then a run of it, whose output "result" is what would be
  // saved of the record's result. `plan` has no input, and only calls `run_records` and `finish`.
  std::shared_ptr<const RecordPlan> record_plan;
};

}  // namespace cellflow::detail
