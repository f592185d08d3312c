#pragma once

#include <cellflow/inputs.hpp>
#include <cellflow/options.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/durable/durable_store.hpp"
#include "runtime/graph/plan_data.hpp"
#include "trace/checkpoints/timer_rows.hpp"

namespace cellflow::detail {

// What a resume has besides the options of a run.
struct Resumption {
  // Whether the Runtime has made the request by itself, so that no caller will learn of a refusal.
  bool is_automatic() const noexcept { return recovered || timer; }

  std::vector<Answer> answers{};
  bool allows_additions = false;
  bool restarts_if_changed = false;         // whether any other change of the plan starts the run again from its inputs
  std::optional<SavedRequest> recovered{};  // the interrupted request that this one goes on with
  std::optional<TimerRow> timer{};          // the timer that has fired
};

// Thrown for an automatic resume of a run that has been ended or cancelled meanwhile.
class NoLongerWaiting : public CheckpointError {
 public:
  using CheckpointError::CheckpointError;
};

// Returns an input's value as the header of a run holds it. Throws InputError.
Value input_to_save(const PlanData& plan, const PlanInput& input, const Value& value);

// One request for a durable run, and its row. The row is what recover() looks for.
//
// Threads: one at a time.
class RunRequest {
 public:
  // `resumption` is null for a new run. `stop` must outlive the request.
  RunRequest(DurableStore& durable, const RunRecord& run, const Resumption* resumption, StopState& stop);

  // Writes the row, before the request has waited for anything. `inputs` must have been conformed, and is null for a
  // resume. Answers also go straight to an attempt that is going on.
  void accept(const PlanData& plan, const Inputs* inputs, const RunOptions& options);

  // Is called under the run's turn. The interrupted requests of the same run end with this one.
  void take_over_interrupted();

  // Returns a header for a run that has none yet, if a request has brought one.
  const SavedRequest* with_header() const noexcept;

  // Saves the caller's answers, or throws. Of the answers of interrupted requests it saves those that still fit.
  // Returns whether there were any.
  bool give_answers_to(OpenWaits& waits, const PlanData& plan);

  // Adds the changes that end the requests which were taken over, and erase the timer that has fired.
  void add_take_over(Changes& changes) const;

  // The first adds the request's row unless that was written before, and the second erases it.
  void add_start(Changes& changes);
  void add_end(Changes& changes) const;

  void take_answers_in(const std::shared_ptr<OpenWaits>& waits) noexcept { entry_.take_answers_in(waits); }
  std::uint64_t serial() const noexcept { return entry_.serial(); }
  bool is_withdrawn() const noexcept { return entry_.is_cancelled(); }

 private:
  DurableStore& durable_;
  const RunLog log_;
  const Resumption* const resumption_;
  LiveRequests::Entry entry_;
  SavedRequest row_;  // without its header, which can be large
  bool has_row_;
  bool has_delivered_answers_ = false;
  std::vector<SavedRequest> taken_over_;
};

}  // namespace cellflow::detail
