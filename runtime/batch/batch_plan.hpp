#pragma once

#include <cellflow/plan.hpp>
#include <cellflow/stream.hpp>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/records/csv_output.hpp"
#include "runtime/records/record.hpp"
#include "runtime/workflow/lowering.hpp"

namespace cellflow::detail {

// What a batch's plan needs from outside. Its inputs are "records", a Source<InputRecord>, and "results", a
// Sink<Outcome<Value>>.
//
// A result is null for a dropped record, and false for a recalled one. Otherwise it is the record's JSON; and then, for
// CSV, a line feed and its row.
struct BatchParts {
  std::function<void(std::string_view record, Value* values)> read{};
  std::function<void()> finish{};  // after the last result, unless the stream has failed
  std::shared_ptr<SavedCalls> steps{};
  bool skips = false;  // whether a record can be saved or recalled
  std::optional<CsvStyle> csv{};
  std::size_t threads = 1;
};

// A workflow as the body of a stream over records.
struct BatchPlan {
  // Throws WorkflowError.
  static BatchPlan make(const WorkflowSpec& spec, const Map& params, const Functions& functions, BatchParts parts);

  Plan plan;
  std::vector<std::string> warnings;
  std::deque<OutlineItem> outline;
  bool has_effects;
  bool waits;
  std::size_t processes;  // the most that run at once
};

}  // namespace cellflow::detail
