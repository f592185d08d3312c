#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/graph/plan_data.hpp"
#include "trace/checkpoints/run_rows.hpp"

namespace cellflow::detail {

// Says in words how `traits` differ from `saved`, or returns an empty string. Both have the form of PlanRecord::traits.
std::string changes_between(const Map& saved, const Map& traits);

// Tells whether checkpoints belong to a plan. It covers the plan's nodes, edges, types, constants, memory fields and
// rules. The code inside its functions is not part of it, nor are its outputs' names and the options that change no
// result.
struct PlanIdentity {
  // The identity is worked out on first use. Throws CheckpointError, naming the variable, if the plan cannot be
  // checkpointed.
  static const PlanIdentity& of(const PlanData& plan);

  // Says how this plan differs from a saved one.
  std::string changes_since(const PlanRecord& saved) const;

  // The same, but nodes and inputs with defaults may have been added.
  std::string changes_besides_additions(const PlanRecord& saved) const;

  // For a plan that has only additions, returns the number that each saved node has now, or no_node for a helper.
  std::vector<std::uint32_t> numbers_of(const PlanRecord& saved) const;

  PlanRecord record;
  std::string bytes;
  std::string name;
  Map optional_inputs{};  // the subject in the traits of each input that has a default
};

}  // namespace cellflow::detail
