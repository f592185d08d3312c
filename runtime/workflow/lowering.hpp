// Lowering turns a WorkflowSpec into a graph: it resolves names, compiles expressions, and declares the nodes.
#pragma once

#include <cellflow/workflow.hpp>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "runtime/calls/saved_calls.hpp"
#include "runtime/calls/supervisor.hpp"
#include "runtime/expression/compiler.hpp"
#include "runtime/graph/value_graph.hpp"
#include "runtime/workflow/effect.hpp"
#include "runtime/workflow/expression_functions.hpp"
#include "runtime/workflow/name_scope.hpp"
#include "runtime/workflow/spec.hpp"

namespace cellflow::detail {

struct WorkerProgram;

// How the exec, worker and call nodes of a workflow are run.
struct CallSettings {
  std::shared_ptr<Supervisor> supervisor = std::make_shared<Supervisor>(CallEvents());
  std::size_t most_retrying = SIZE_MAX;  // see ValueGraph::make_limit()
};

// One box in the diagram of a workflow: a node, an input or an output.
struct OutlineItem {
  std::string id;
  std::string label;
  std::string kind;              // the kind of a node, or "input" or "output"
  std::string parent;            // the id of the node around this one; empty at the top
  std::set<std::string> uses{};  // the ids of the items that this one reads or comes after
};

// Declares the nodes of a workflow, and of the workflows that it includes, in a ValueGraph. An expression that is not a
// node itself, such as a condition or a loop's list, is evaluated by a helper. A helper has no name of its own in the
// trace or in a failure. A mistake in the file throws WorkflowError.
class Lowering {
 public:
  // Both functions store the values of RecordLayout, in its order: one for a single record, and one for a tile.
  struct ReadRecord {
    std::function<void(cel::Scope&, Value*)> one;
    std::function<void(TileCall&)> tile;  // may be empty
  };

  // Declares the variable that holds a record's result, given the names at the top of the workflow.
  using MakeOutput = std::function<Node(const NameScope&)>;

  Lowering(ValueGraph& graph, const Functions& functions, CallSettings calls = {}) noexcept
      : graph_(graph), functions_(functions), calls_(std::move(calls)) {}

  // The exec, worker and call nodes that are declared from now on look for their answers in `saved_calls`, and save
  // them there. `record` is the variable that holds the InputRecord.
  void save_calls(std::shared_ptr<SavedCalls> saved_calls, Node record);

  // Makes the scope at the top of a workflow. It has the params, and `variables` for the inputs and then `record`.
  NameScope top_scope(const WorkflowSpec& spec, const Map& params, const std::vector<Node>& variables);

  // Declares the whole workflow for one record, which `read` takes from the values of `arguments`. The result is the
  // variable that `output` declares, or null if `where` drops the record.
  Node per_record(const WorkflowSpec& spec, const Map& params, const std::vector<Node>& arguments, ReadRecord read,
                  const MakeOutput& output);

  // Declares the nodes of one body, and adds their names to `scope`. They all run after `first`, if that is given.
  void nodes(const std::vector<NodeSpec>& nodes, NameScope& scope, const Node* first = nullptr);

  // Messages name `subject`, or by default the node that is being declared.
  Binder binder(const NameScope& scope, const std::string& subject = {});

  NamedTerms compile_outputs(const WorkflowSpec& spec, Binder& binder);

  // Returns a variable with the expression's value: a constant, the variable that it names, or a new helper's output.
  Binding value(const Expression& expression, const NameScope& scope, const std::string& label,
                Binder::Compile how = cel::compile);

  const std::vector<std::string>& warnings() const noexcept { return warnings_; }
  const std::deque<OutlineItem>& outline() const noexcept { return outline_; }

  // Whether there is an exec, worker or call node.
  bool has_effects() const noexcept { return has_effects_; }

  // Whether some node can wait.
  bool waits() const noexcept { return waits_; }

  // The `concurrency` of each exec and worker node. 0 stands for the number of threads.
  const std::vector<std::size_t>& process_limits() const noexcept { return process_limits_; }

 private:
  // What the copies of one exec or worker node share when its file is included several times.
  struct Processes {
    ValueGraph::SharedLimit limit;
    std::shared_ptr<const WorkerProgram> worker;
  };

  class LoopLowering;

  Binding node(const NodeSpec& spec, const NameScope& scope);
  Node function_node(const NodeSpec& spec, const Binder& binder, std::unique_ptr<const Function> function);
  void apply_policies(const PolicySpec& policies, const NameScope& scope, Binding& result);
  ValueGraph::Condition condition(const Expression& expression, const NameScope& scope, const std::string& label);
  static NamedTerms compile(const Assignments& assignments, Binder& binder, const std::string& label);
  std::string unique_name(const std::string& name);

  // lower() has one overload for each kind of node. It declares the node without its policies, and returns the node's
  // variable and shape. The first argument is the struct in `spec.kind`.
  Binding lower(const ExprSpec& expr, const NodeSpec& spec, const NameScope& scope);

  // lowering_bodies.cpp has the kinds that hold other nodes.
  Binding lower(const MapSpec& map, const NodeSpec& spec, const NameScope& scope);
  Binding lower(const ForSpec& for_each, const NodeSpec& spec, const NameScope& scope);
  Binding lower(const WhileSpec& repeat, const NodeSpec& spec, const NameScope& scope);
  Binding lower(const BranchSpec& branch, const NodeSpec& spec, const NameScope& scope);
  Binding lower(const IncludeSpec& include, const NodeSpec& spec, const NameScope& scope);
  Binding in_subgraph(const NodeSpec& spec, const std::function<Binding()>& body);
  Binding branch_helper(const BranchSpec& branch, const NameScope& scope);
  Binding included_workflow(const IncludeSpec& include, const NameScope& scope);

  // lowering_effects.cpp has the kinds that do something outside the workflow.
  Binding lower(const CallSpec& call, const NodeSpec& spec, const NameScope& scope);
  Binding lower(const ExecSpec& exec, const NodeSpec& spec, const NameScope& scope);
  Binding lower(const WorkerSpec& worker, const NodeSpec& spec, const NameScope& scope);
  template <class Request>
  Effect make_effect(Binder& binder, Request request, bool takes_tags, std::string source = {});
  Node program_node(const NodeSpec& spec, const CommandSpec& command, const Binder& binder, Effect effect,
                    Effect::Start start);

  ValueGraph& graph_;
  const Functions& functions_;
  const CallSettings calls_;
  std::shared_ptr<SavedCalls> saved_calls_;  // null unless calls are saved
  Node record_;
  std::vector<std::string> warnings_;
  std::deque<OutlineItem> outline_;
  OutlineItem top_{};             // stands for the workflow itself, and is not in the outline
  OutlineItem* current_ = &top_;  // the node that is being declared
  std::set<std::string> ids_;     // the outline ids that nodes have taken
  bool has_effects_ = false;
  bool waits_ = false;
  std::vector<std::size_t> process_limits_;
  std::map<const CommandSpec*, Processes> processes_;
};

}  // namespace cellflow::detail
