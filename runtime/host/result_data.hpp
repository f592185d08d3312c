#pragma once

#include <cellflow/options.hpp>
#include <cellflow/result.hpp>
#include <optional>
#include <vector>

#include "runtime/durable/journal.hpp"
#include "runtime/graph/plan_data.hpp"
#include "state/containers/push_list.hpp"

namespace cellflow::detail {

// What a Result holds.
struct ResultData {
  ResultData(const PlanData& planned, State written) noexcept : plan(&planned), state(std::move(written)) {}

  // Makes the result of a run that is about to start.
  static std::shared_ptr<ResultData> make(const std::shared_ptr<const PlanData>& plan, const RunOptions& options);

  // An output that was asked for as another type than it has. It is kept, because get() returns a reference to it.
  struct Converted {
    const Value* original;
    const std::type_info* type;
    Value value;
  };

  const PlanData* plan;  // the State's schema is a part of it, and so keeps it alive
  State state;
  RunEnding ending;
  std::vector<bool> has_no_value;  // for each output; empty if all of them have a value
  bool has_no_outputs = false;     // if set, no output has a value, whatever has_no_value says
  std::optional<std::int64_t> run_id;
  PushList<Converted> converted;
};

}  // namespace cellflow::detail
