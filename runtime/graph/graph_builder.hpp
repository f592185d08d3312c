#pragma once

#include <cellflow/memory_manager.hpp>
#include <cellflow/value.hpp>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <typeinfo>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "runtime/graph/plan_data.hpp"

namespace cellflow::detail {

// Holds a graph as it was declared. It checks each declaration when it is made, and gives every variable its slot.
//
// Nodes, blocks, scopes and variables are referred to by their indices in the vectors of Declarations.
class GraphBuilder : public std::enable_shared_from_this<GraphBuilder> {
 public:
  static constexpr std::uint32_t none = no_node;

  enum class Role : std::uint8_t { input, memory, constant, output, item, carried };

  struct Variable {
    Role role;
    std::uint32_t node = none;  // `none` for an input, a constant and the initial memory
    std::uint32_t scope = 0;
    Operand operand{};
    std::string name{};  // empty until the user names the variable or its node is closed
    const VariableType* type = nullptr;
  };

  struct DeclaredNode {
    PlanNode plan;
    std::string path;
    std::uint32_t block = 0;
    std::vector<std::uint32_t> after{};  // the targets of its after() edges, which are all in the same block
    std::uint32_t first_variable = 0;
    std::uint32_t end = 0;                // the first node that is declared after this one and is not inside it
    std::uint32_t carried_memory = none;  // the variable in which a sequential loop carries the memory, if it does
    bool passes_memory = false;           // whether the node's last output is the memory
  };

  struct DeclaredBlock {
    std::uint32_t owner = none;  // the node that contains the block; `none` for the graph's top
    std::uint32_t scope = 0;
    bool condition = false;
    bool open = true;
    std::uint32_t memory = none;  // the variable of the latest version of the memory that was made in the block
    std::vector<std::uint32_t> nodes{};
    std::vector<Operand> results{};
    std::vector<std::uint32_t> result_variables{};  // the same results, but for the memory
  };

  struct Output {
    std::string name;
    std::uint32_t variable;
    const VariableType* type;
  };

  // One use of Ref::take().
  struct Take {
    std::uint32_t variable;
    std::uint32_t node;
    std::uint32_t block = none;  // is set if the value is a result of this block of the node
    std::uint32_t result = 0;    // its position among those results
  };

  // A call's inputs are in the order of its node's arguments, and its outputs in that of the node's outputs.
  struct Call {
    std::uint32_t node;
    std::uint32_t max_depth;  // for a call of the graph itself
    std::vector<CallInput> inputs;
    std::vector<std::string> output_names;
    std::vector<Conform> conforms;
  };

  // Everything that compile() reads.
  struct Declarations {
    std::string name;
    std::vector<SchemaData::Scope> scopes{SchemaData::Scope()};
    std::vector<Variable> variables{};
    std::vector<DeclaredNode> nodes{};
    std::vector<DeclaredBlock> blocks{DeclaredBlock()};
    std::vector<Value> constants{};
    std::vector<PlanInput> inputs{};
    std::unordered_set<std::string> input_names{};
    std::vector<Output> outputs{};
    std::optional<PlanMemory> memory{};
    std::vector<Take> takes{};
    std::vector<Call> calls{};
    PlanVersion version{};

    const std::string& path_of(std::uint32_t node) const { return node == none ? name : nodes[node].path; }
    // Returns the path that users see. For a helper, that is the path of the node around it.
    const std::string& shown_path(std::uint32_t node) const {
      return node != none && nodes[node].plan.helper ? shown_path(parent_of(node)) : path_of(node);
    }
    std::uint32_t parent_of(std::uint32_t node) const { return blocks[nodes[node].block].owner; }
  };

  explicit GraphBuilder(std::string name);

  // Throws GraphError if a node is unfinished.
  const Declarations& finished() const;

  Node add_input(std::string_view name, const VariableType& type, Conform conform, std::optional<Value> default_value);
  Node add_constant(Value value);
  void add_output(std::string_view name, const Node& ref, const VariableType& type);

  void set_version(std::string name);
  PlanVersion& version() noexcept { return graph_.version; }

  void use_memory(const MemoryManager& manager);
  Node memory();
  std::shared_ptr<const ManagerData> manager() const { return graph_.memory.value_or(PlanMemory()).manager; }
  Node add_update(std::string_view skill, const Node& source, const std::type_info& type, const UpdateItems* items);

  // Declares an update whose function makes the next version. Its first argument must be memory().
  Node add_update_node(std::string_view name, std::span<const Node> arguments,
                       std::shared_ptr<const Function> function);

  // Adds an after() edge, so that `later` waits for `earlier`.
  static void order(const Node& later, const Node& earlier);
  static void rename(const Node& ref, std::string_view name);

  // The methods of Node call the functions below to change a node's Policy.
  static void set_blocking(const Node& ref);
  static void set_self_timed_async(const Node& ref);
  static void add_resource(const Node& ref, std::string_view resource);
  static void set_concurrency(const Node& ref, std::shared_ptr<Concurrency> limit);
  static void set_rate_limit(const Node& ref, const RateLimit& limit);
  static void set_route(const Node& ref, std::shared_ptr<const Route> route);
  static void set_timeout(const Node& ref, std::chrono::nanoseconds limit);
  static void set_retry(const Node& ref, const Retry& retry);
  static void set_fallback(const Node& ref, std::shared_ptr<const Function> function, std::span<const Node> inputs,
                           std::span<const std::type_info* const> outputs);

  // NodeBuilder calls the functions below. Their `node` must be the innermost node that is open.
  std::uint32_t open_node(NodeKind kind, std::string_view name);
  std::uint32_t open_helper(NodeKind kind);
  PlanNode& plan_node(std::uint32_t node) { return graph_.nodes[node].plan; }
  PlanNode& plan_node(const Node& ref) { return plan_node(graph_.variables[own(ref, graph_.name)].node); }
  std::uint32_t read(std::uint32_t node, const Node& ref) { return lift(node, variable_of(node, ref)); }
  std::uint32_t read_or_take(std::uint32_t node, const Node& ref);
  std::uint32_t variable_of(std::uint32_t node, const Node& ref) const { return visible(ref, graph_.nodes[node].path); }
  Operand operand(std::uint32_t variable) const { return graph_.variables[variable].operand; }
  Operand operand_of(const Node& ref) const { return operand(own(ref, graph_.name)); }
  Node add_item(std::uint32_t node, const VariableType& type);
  Node add_carried(std::uint32_t node, const Node& start, const VariableType& type);
  void add_call(Call call);
  void open_block(std::uint32_t node, bool condition);
  void add_result(std::uint32_t node, const Node& ref);
  void close_block();
  Node add_node_output(std::uint32_t node, const VariableType& type);
  Node close_node(std::uint32_t node);
  void abandon_node(std::uint32_t node) noexcept;
  const std::string& path_of(std::uint32_t node) const { return graph_.path_of(node); }

 private:
  class PolicyChange;

  Node close_update(std::uint32_t node, std::shared_ptr<const Function> function);
  std::uint32_t declare(NodeKind kind, std::string path);
  void check_place(NodeKind kind, const std::string& path) const;
  Node add_carried_from(std::uint32_t node, std::uint32_t start, const VariableType& type);
  Node handle(std::uint32_t variable);
  Node add_variable(Role role, std::uint32_t node, std::uint32_t scope, const VariableType& type);
  void name_variables(std::uint32_t node, Role role, std::uint32_t first, std::uint32_t count);
  std::string claim_path(const std::string& parent, std::string_view name);
  void claim_name(std::unordered_set<std::string>& names, const std::string& what, std::string_view name) const;
  std::string describe(std::uint32_t variable) const;

  // Returns the variable that `ref` refers to. Throws a GraphError that names `user` if `ref` is not from this graph.
  std::uint32_t own(const Node& ref, const std::string& user) const;

  // Does what own() does, and also throws if the variable was made in a body that has ended, or if `ref` comes from
  // take() and the user cannot take.
  std::uint32_t visible(const Node& ref, const std::string& user, bool can_take = false) const;

  // Records that `node` reads `variable`, and returns `variable`.
  std::uint32_t lift(std::uint32_t node, std::uint32_t variable);

  // Returns the variable that holds the current version of the memory in `block`.
  std::uint32_t memory_in(std::uint32_t block);
  void check_may_update(const std::string& subject) const;
  void pass_memory_on(std::uint32_t node);

  Declarations graph_;
  std::uint32_t current_block_ = 0;
  std::unordered_set<std::uint32_t> open_nodes_;
  std::unordered_set<std::string> paths_;
  std::unordered_set<std::string> output_names_;
  std::unordered_map<std::string, unsigned> update_names_;  // how many updates have asked for each path
  std::uint32_t abandoned_ = none;                          // the first node whose declaration threw
};

inline bool is_loop(NodeKind kind) noexcept { return kind >= NodeKind::map && kind != NodeKind::reduce; }

// Throws a GraphError that starts with `subject` unless a run can pause inside the node `owner`, which may be `none`.
void check_may_pause(const GraphBuilder::Declarations& graph, std::uint32_t owner, const std::string& subject);

// Whether a pause inside the node `owner`, which may be `none`, can wait there while the rest of the run goes on. It
// cannot where that would hold up other work, or use up a timeout.
bool can_park_inside(const GraphBuilder::Declarations& graph, std::uint32_t owner) noexcept;

}  // namespace cellflow::detail
