// Lowering turns a WorkflowSpec into a graph: it resolves names, compiles expressions, and declares the nodes.
#pragma once

#include <cellflow/workflow.hpp>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "runtime/calls/call_node.hpp"
#include "runtime/calls/call_services.hpp"
#include "runtime/calls/saved_calls.hpp"
#include "runtime/expression/compiler.hpp"
#include "runtime/graph/outline.hpp"
#include "runtime/graph/value_graph.hpp"
#include "runtime/workflow/compiled_rows.hpp"
#include "runtime/workflow/expression_functions.hpp"
#include "runtime/workflow/name_scope.hpp"
#include "runtime/workflow/spec.hpp"

namespace cellflow::detail {

struct Route;
struct WorkerProgram;

// How many requests one call node can have on their way.
struct CallWidth {
  enum class Holds : std::uint8_t { process, connection, thread };

  Holds holds;              // what each request holds
  std::size_t concurrency;  // 0 stands for the number of threads
  std::size_t batch_size;
};

// The most that the call nodes of a plan hold at once.
struct CallLoad {
  std::size_t processes = 0;
  std::size_t connections = 0;
  std::size_t records = 0;
};

// Which nodes of a workflow have `cache`: none, only http nodes, or others too.
enum class Caching : std::uint8_t { none, only_http, programs };

// What stands in for nodes in a test.
struct Mocks {
  std::vector<MockSpec> values;

  // If this is set, a call node that has no mock makes no call. It calls this with its path, on any thread, and fails.
  std::function<void(const std::string& node)> on_call;

  // The same for a pause. If this is set, a sleep also ends at once.
  std::function<void(const std::string& node)> on_pause{};

  Map memory{};  // see TestSpec::memory
};

// Declares the nodes of a workflow, and of the workflows that it includes, in a ValueGraph. An expression that is not a
// node itself, such as a condition or a loop's list, is evaluated by a helper. A helper has no name of its own in the
// trace or in a failure. A mistake in the file throws WorkflowError.
class Lowering {
 public:
  // Both functions store the values of RecordLayout, in its order: one for a single record, and one for a tile.
  struct ReadRecord {
    std::function<void(cel::Scope&, Value*)> one;
    std::function<void(TileCall&)> tile;           // may be empty
    std::optional<std::pair<Node, Node>> place{};  // the variables of input_file and input_line
  };

  // Declares the variable that holds a record's result, given the names at the top of the workflow.
  using MakeOutput = std::function<Node(const NameScope&)>;

  Lowering(ValueGraph& graph, const Functions& functions, CallSettings calls = {})
      : graph_(graph), functions_(functions), calls_(std::make_shared<CallServices>(std::move(calls))) {}

  // The call nodes that are declared from now on look for their answers in `saved_calls`, and save
  // them there. `record` is the variable that holds the InputRecord.
  // Without that, only the nodes with `cache` do so.
  void save_calls(std::shared_ptr<SavedCalls> saved_calls, std::optional<Node> record);

  // Gives the graph the workflow's memory, and `scope`, which is the one at the top, its name.
  void use_memory(const WorkflowSpec& spec, NameScope& scope);

  // Makes the scope at the top of a workflow. It has the params, the secrets, and `variables` for the inputs and then
  // `record`.
  NameScope top_scope(const WorkflowSpec& spec, const Map& params, const std::vector<Node>& variables);

  // Adds input_file and input_line to the scope at the top, unless the workflow has such names itself.
  static void declare_place(const WorkflowSpec& spec, const std::pair<Node, Node>& place, NameScope& scope);

  // Declares the whole workflow for one record, which `read` takes from the values of `arguments`. The result is the
  // variable that `output` declares, or null if `where` drops the record.
  Node per_record(const WorkflowSpec& spec, const Map& params, const std::vector<Node>& arguments, ReadRecord read,
                  const MakeOutput& output);

  // Declares the nodes of one body, and adds their names to `scope`. They all run after `first`, if that is given.
  void nodes(const std::vector<NodeSpec>& nodes, NameScope& scope, const Node* first = nullptr);

  // Messages name `subject`, or by default the node that is being declared.
  Binder binder(const NameScope& scope, const std::string& subject = {});

  // Compiles the main output, or with `result` that result. `binder` must have the scope at the top of the workflow.
  CompiledRows compile_rows(const WorkflowSpec& spec, const ResultSpec* result, Binder& binder);

  // The nodes that are declared from now on are those of a test. check_mocks_are_used() throws for a mock of no node.
  void use_mocks(Mocks mocks) { mocks_ = std::move(mocks); }
  void check_mocks_are_used() const;

  // Returns a variable with the expression's value: a constant, the variable that it names, or a new helper's output.
  Binding value(const Expression& expression, const NameScope& scope, const std::string& label,
                Binder::Compile how = cel::compile);

  const std::vector<std::string>& warnings() const noexcept { return warnings_; }
  const std::deque<OutlineItem>& outline() const noexcept { return outline_; }

  // Whether there is a call node of any kind.
  bool has_effects() const noexcept { return has_effects_; }

  // Whether some node can wait.
  bool waits() const noexcept { return waits_; }

  Caching caching() const noexcept { return caching_; }
  CallLoad load(std::size_t threads) const noexcept;
  const std::shared_ptr<CallServices>& call_services() const noexcept { return calls_; }

 private:
  // What the copies of one call node share when its file is included several times.
  struct SharedByCopies {
    bool is_declared = false;
    ValueGraph::SharedLimit limit;
    std::shared_ptr<const Route> route;
    std::shared_ptr<RateLimiter> limiter;
    std::string limiter_name;
    std::shared_ptr<CallsInFlight> in_flight;
    std::shared_ptr<const WorkerProgram> worker;
  };

  // What the kind of an asynchronous call node decides about it.
  struct AsyncCallKind {
    CallNode node;
    StartCall start;
    CallWidth::Holds holds;
    std::size_t concurrency;  // 0 stands for the number of threads, and SIZE_MAX for any number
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

  // lowering_programs.cpp has the kinds that call a function or a program, and lowering_http.cpp has the last.
  Binding lower(const CallSpec& call, const NodeSpec& spec, const NameScope& scope);
  Binding lower(const ExecSpec& exec, const NodeSpec& spec, const NameScope& scope);
  Binding lower(const WorkerSpec& worker, const NodeSpec& spec, const NameScope& scope);
  Binding lower(const PythonSpec& python, const NodeSpec& spec, const NameScope& scope);
  Binding lower(const HttpSpec& http, const NodeSpec& spec, const NameScope& scope);
  Value home_of(const CallOptionsSpec& options) const;
  void warn_of_missing_program(const CommandSpec& command);
  Node worker_node(const NodeSpec& spec, const CallOptionsSpec& options, Binder& binder, const Assignments& with,
                   WorkerProgram program, const Value& identity);

  // lowering_state.cpp has the memory, and the kinds that wait.
  Binding lower(const UpdateSpec& update, const NodeSpec& spec, const NameScope& scope);
  Binding lower(const PauseSpec& pause, const NodeSpec& spec, const NameScope& scope);
  Binding lower(const SleepSpec& sleep, const NodeSpec& spec, const NameScope& scope);
  void nodes_with_memory(const std::vector<NodeSpec>& nodes, NameScope& scope, const std::vector<Binding*>& bindings);
  void bind_memory(NameScope& scope);
  void bind_latest_memory(NameScope& scope);

  // lowering_rows.cpp has compile_rows(), and lowering_mocks.cpp the nodes of tests.
  NamedTerms compile_totals(const WorkflowSpec& spec, const CompiledRows& rows, const NameScope& rows_scope);
  std::optional<Binding> mocked_node(const NodeSpec& spec, const NameScope& scope);

  // lowering_calls.cpp has what all of those share.
  void declare_secrets(const WorkflowSpec& spec, NameScope& scope);
  SharedByCopies& shared_by_copies(const CallOptionsSpec& options);
  std::shared_ptr<RateLimiter> named_limiter(const RateLimitSpec& limit);
  void complete_call(CallNode& node, const CallOptionsSpec& options, Binder& binder, const Value& identity);
  Node async_call_node(const NodeSpec& spec, const CallOptionsSpec& options, const Binder& binder, AsyncCallKind kind);

  ValueGraph& graph_;
  const Functions& functions_;
  const std::shared_ptr<CallServices> calls_;
  std::shared_ptr<SavedCalls> saved_calls_;  // null unless calls are saved
  std::optional<Node> record_;
  std::vector<std::string> warnings_;
  std::deque<OutlineItem> outline_;
  OutlineItem top_{};             // stands for the workflow itself, and is not in the outline
  OutlineItem* current_ = &top_;  // the node that is being declared
  std::set<std::string> ids_;     // the outline ids that nodes have taken
  bool has_effects_ = false;
  bool waits_ = false;
  Caching caching_ = Caching::none;
  std::string top_folder_;  // that of the outermost workflow
  std::vector<CallWidth> call_widths_;
  Mocks mocks_;
  std::set<std::string> used_mocks_;
  std::map<const CallOptionsSpec*, SharedByCopies> shared_;
  std::map<std::string, const RateLimitSpec*> rate_limits_;  // the first use of each name
};

}  // namespace cellflow::detail
