#pragma once

#include <cellflow/plan.hpp>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/batch/record_result.hpp"
#include "runtime/calls/saved_calls.hpp"
#include "runtime/records/record.hpp"
#include "runtime/workflow/lowering.hpp"
#include "runtime/workflow/spec.hpp"

namespace cellflow::detail {

// The callbacks and settings that a batch's plan is made with.
struct BatchParts {
  std::function<void()> finish{};             // called after the last result, unless the stream has failed
  std::shared_ptr<SavedCalls> saved_calls{};  // null if calls are not saved
  bool skips = false;                         // whether a record can have a saved result, or be recalled
  ResultFormat result_format{};
  std::size_t threads = 1;
  CallEvents call_events{};
  std::uint64_t max_failures = 0;  // 0 means any number
  bool runs = true;                // false for a plan that is only checked or drawn
  std::optional<Mocks> mocks{};
  std::size_t ranks = 1;  // the processes that share its rate limits
};

// The most that the call nodes of a plan hold at once.
struct CallLoad {
  std::size_t processes = 0;
  std::size_t connections = 0;
  std::size_t records = 0;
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
  bool has_effects;  // whether there is a call node of any kind
  bool waits;        // whether some node can wait
  Caching caching;
  CallLoad load;
};

}  // namespace cellflow::detail
