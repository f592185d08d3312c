#pragma once

#include <cellflow/options.hpp>
#include <cellflow/result.hpp>
#include <optional>
#include <vector>

#include "runtime/graph/plan_data.hpp"
#include "state/containers/push_list.hpp"

namespace cellflow::detail {

struct ResultData {
  ResultData(const PlanData& planned, State written) noexcept : plan(&planned), state(std::move(written)) {}

  // That of a run which is about to start.
  static std::shared_ptr<ResultData> make(const std::shared_ptr<const PlanData>& plan, const RunOptions& options);

  // An output as another type than it has.
  struct Converted {
    const Value* original;
    const std::type_info* type;
    Value value;
  };

  const PlanData* plan;  // the State's schema is a part of it, and keeps it alive
  State state;
  RunStatus status = RunStatus::ok;
  Value failure;
  std::vector<bool> has_no_value;  // by output; empty if all have one
  bool has_no_outputs = false;     // whatever that says
  Value memory;                    // the last version, or the Failure that kept it from being made
  std::vector<Pause> pauses;
  std::optional<std::int64_t> run_id;
  PushList<Converted> converted;
};

}  // namespace cellflow::detail
