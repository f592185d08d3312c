// Declares a workflow's nodes in a ValueGraph.
#pragma once

#include <cellflow/workflow.hpp>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "runtime/calls/saved_calls.hpp"
#include "runtime/graph/value_graph.hpp"
#include "runtime/workflow/name_scope.hpp"

namespace cellflow::detail {

class WorkerPool;

// A workflow as a picture shows it.
struct OutlineItem {
  std::string id;
  std::string label;
  std::string kind;    // a node's, or "input" or "output"
  std::string parent;  // empty at the top
  std::set<std::string> uses{};
};

// A Function that publishes what `compute` makes of a cel::Scope.
template <class Compute>
std::unique_ptr<const Function> function_of(Compute compute) {
  class Computed final : public Function {
   public:
    explicit Computed(Compute given) : compute_(std::move(given)) {}

    void call(const Operand* arguments, Levels levels, Slot* outputs, NodeContext& context) const override {
      cel::Scope scope(arguments, levels, &context);
      outputs->publish(compute_(scope));
    }

   private:
    Compute compute_;
  };
  return std::make_unique<Computed>(std::move(compute));
}

// Expressions by name.
using NamedTerms = std::vector<std::pair<std::string, cel::TermPointer>>;

Map evaluate(const NamedTerms& terms, cel::Scope& scope);

// What a file's expressions need beyond its own nodes is done by helpers. Those have no name of their own in the trace
// or in a failure. Everything throws WorkflowError.
class Lowering {
 public:
  // Gives a record's values, as RecordLayout lists them.
  using ReadRecord = std::function<void(cel::Scope&, Value*)>;
  using MakeOutput = std::function<Node(const NameScope&)>;

  Lowering(ValueGraph& graph, const Functions& functions) noexcept : graph_(graph), functions_(functions) {}

  // From now on, effects go through `steps`, which knows a record by this variable.
  void save_steps(std::shared_ptr<SavedCalls> steps, Node record);

  // A scope with the workflow's params, and with these variables for its inputs and `record`.
  NameScope top_scope(const WorkflowSpec& spec, const Map& params, const std::vector<Node>& variables);

  // The whole workflow for one record. It gives what `output` makes, or null if `where` drops the record.
  Node per_record(const WorkflowSpec& spec, const Map& params, const std::vector<Node>& arguments, ReadRecord read,
                  const MakeOutput& output);

  void nodes(const std::vector<NodeSpec>& nodes, NameScope& scope, const Node* gate = nullptr);

  Binder binder(const NameScope& scope, const std::string& subject = {});
  NamedTerms compile_outputs(const WorkflowSpec& spec, Binder& binder);

  // A variable with the expression's value.
  Binding value(const Expression& expression, const NameScope& scope, const std::string& label);

  const std::vector<std::string>& warnings() const noexcept { return warnings_; }
  const std::deque<OutlineItem>& outline() const noexcept { return outline_; }

  // Of exec, worker and call nodes.
  bool has_effects() const noexcept { return has_effects_; }

  // Whether some node can wait.
  bool waits() const noexcept { return waits_; }

  // The `concurrency` of each exec and worker; 0 where that is the number of threads.
  const std::vector<std::size_t>& process_limits() const noexcept { return process_limits_; }

 private:
  // What the copies of one node share, when its file is included several times.
  struct Processes {
    ValueGraph::SharedLimit limit;
    std::shared_ptr<WorkerPool> workers;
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
  template <class Request, class Perform>
  Node effect(const NodeSpec& spec, Binder& binder, bool takes_tags, Request request, Perform perform);
  void limit_processes(const CommandSpec& command, const Node& node);

  ValueGraph& graph_;
  const Functions& functions_;
  std::shared_ptr<SavedCalls> steps_;
  Node record_;
  std::vector<std::string> warnings_;
  std::deque<OutlineItem> outline_;
  OutlineItem top_{};
  OutlineItem* current_ = &top_;  // the node that is being declared
  std::set<std::string> ids_;
  bool has_effects_ = false;
  bool waits_ = false;
  std::vector<std::size_t> process_limits_;
  std::map<const CommandSpec*, Processes> processes_;
};

}  // namespace cellflow::detail
