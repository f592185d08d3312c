#pragma once

#include <cellflow/workflow.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/workflow/lowering.hpp"

namespace cellflow::detail {

// A workflow as a plan of which each run is one record. That is how a program loads one, how `cellflow serve` runs one,
// and how a batch runs one that has state. Its `where` and its `session` are evaluated before the run.
//
// Threads: any number.
class RecordPlan {
 public:
  struct Settings {
    Map params{};
    bool saves_outputs = false;  // see PlanVersion

    // A batch sets this, and declares the plan's outputs in it. The inputs are then not checked again, and `values`
    // below has two more at its end: the record's file and its line.
    std::function<void(const NameScope& scope)> declare_outputs{};
  };

  // `lowering` must be new, and declare its nodes in `graph`. Throws WorkflowError.
  RecordPlan(const WorkflowSpec& spec, ValueGraph& graph, Lowering& lowering, const Settings& settings);

  const Plan& plan() const noexcept { return plan_; }

  // Returns the `values` of a record, in the order of its RecordLayout. This and the rest throw Error.
  List values_of(const Map& record) const;

  bool is_kept(const List& values) const;
  std::string session_of(const List& values) const;  // empty if the workflow has no session
  Inputs inputs_of(const List& values) const;

 private:
  // An expression over the inputs.
  struct EarlyTerm {
    Value evaluate(const List& values) const;

    cel::TermPointer term{};           // null if the file has none
    std::vector<Operand> arguments{};  // positions in a single frame that holds the record's values
  };

  Plan compile(const WorkflowSpec& spec, ValueGraph& graph, Lowering& lowering, const Settings& settings);

  const RecordLayout layout_;
  std::vector<std::string> input_names_;
  EarlyTerm filter_;
  EarlyTerm session_;
  const Plan plan_;
};

}  // namespace cellflow::detail
