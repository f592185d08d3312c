// What `cellflow run` says about a batch, while it runs and at its end.
#pragma once

#include <cellflow/value.hpp>
#include <chrono>
#include <map>
#include <string>

#include "runtime/batch/batch.hpp"
#include "runtime/calls/call_ledger.hpp"

namespace cellflow::detail {

// The counts of a batch at one moment.
class RunSummary {
 public:
  RunSummary(const Batch& batch, std::string workflow, std::chrono::steady_clock::time_point start);

  // Each of these three is without a final line feed. calls() has a line for each node that has been called.
  std::string records() const;
  std::string progress() const;
  std::string calls() const;

  // `status` says how the run has ended.
  Map to_json(const char* status) const;

 private:
  CallCounts all_calls() const;

  std::string workflow_;
  BatchCounts counts_;
  std::map<std::string, CallCounts> calls_;
  std::chrono::nanoseconds duration_;
  double part_read_;  // below zero if the size of the input is not known
};

}  // namespace cellflow::detail
