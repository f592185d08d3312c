// A compiled plan: everything that the scheduler reads, with every name already turned into an index.
#pragma once

#include <cellflow/detail/node_builder.hpp>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "runtime/executor/cost.hpp"
#include "state/cells/frame.hpp"
#include "state/cells/schema_data.hpp"
#include "trace/store/plan_shape.hpp"

namespace cellflow::detail {

inline constexpr std::uint32_t constants_level = 0;
inline constexpr std::uint32_t main_level = 1;

class AsyncSemaphore;
struct ManagerData;
struct PlanIdentity;

struct ListSource {
  Operand list;
  const ListReader* reader;
  std::uint32_t variable;  // the list's, and its item's, for messages
  std::uint32_t item = 0;
};

// What only a node that holds other nodes, or a reduce, has. NodeBuilder says what the blocks of each kind are.
struct Compound {
  std::vector<std::uint32_t> blocks;

  // A loop's frame starts with an item of each list.
  std::uint32_t scope = 0;
  std::vector<ListSource> lists;
  std::vector<Operand> starts;
  std::vector<std::uint32_t> carried_slots;  // one for each start

  // A loop's outputs are a list from each writer, and then the carried values.
  std::vector<MakeListWriter> writers;

  std::shared_ptr<const Reducer> reducer;
  bool collects = false;  // a map whose failures are results
  MapOptions map_options;
  WhileOptions while_options;

  // A stream's one list is its source.
  const StreamEnds* ends = nullptr;
  Operand sink;
  StreamOptions stream_options;
  NodeBuilder::IndexItems index_items = nullptr;
};

// A resource of one node's own, over all runs of its plans. 0 places means as many as its first run has threads.
struct Concurrency {
  explicit Concurrency(std::size_t size) noexcept : permits(size) {}

  std::size_t permits;
  std::once_flag made;
  std::shared_ptr<AsyncSemaphore> semaphore;
};

// What a node asks for beyond being run once, on a worker.
struct Policy {
  enum class Call : std::uint8_t { in_line, blocking, async };

  Call call = Call::in_line;
  std::vector<std::string> resources;  // sorted
  std::shared_ptr<Concurrency> concurrency;
  std::chrono::nanoseconds timeout{0};
  Retry retry{.retries = 0};
  std::shared_ptr<const Function> fallback;
  std::vector<Operand> fallback_arguments;
};

// Nodes are numbered in declaration order, each before those inside it.
struct PlanNode {
  NodeKind kind = NodeKind::function;

  // In its frame it owns [first_slot, first_output), for the nodes in its arms, and then its outputs. A node with no
  // value has one output all the same, which holds its status.
  std::uint32_t first_slot = 0;
  std::uint32_t first_output = 0;
  std::uint32_t outputs = 0;
  bool has_value = true;
  bool helper = false;  // see NodeBuilder::Helper
  const char* shown_kind = nullptr;

  std::shared_ptr<const Function> function;
  std::vector<Operand> arguments;
  std::shared_ptr<Compound> compound;    // not changed once the node is declared
  std::shared_ptr<const Policy> policy;  // null for most

  std::vector<std::uint32_t> reads;  // variables from outside it, those that its bodies use included
  std::uint32_t first_read = 0;      // the variable of its first argument
  std::uint32_t first_output_variable = 0;

  // Set by compile().
  std::vector<std::uint32_t> predecessor_slots;  // the first output of each, in declaration order
  std::vector<std::uint32_t> order_only_slots;   // those of its after() edges
  std::uint64_t wiring = 0;                      // a digest of its arguments, edges and results
  std::vector<std::uint32_t> resources;          // its policy's, among the plan's
  bool waits = false;                            // it, or a node inside it, can wait without a thread
  bool repeated = false;                         // it is inside a node that is retried
  std::uint32_t task = 0;                        // its number among the nodes of its block that need a NodeTask
  std::uint32_t cost = 0;                        // where a thread keeps the cost of one of its items
};

struct PlanVariable {
  Operand operand;
  std::string name;          // within its node
  std::string source;        // as a reader's span names it; empty if only a helper's does
  const VariableType* type;  // null for a constant
};

// What the scheduler's inner loop reads for one node.
struct Step {
  const Function* function;  // null for a node that is more than one call
  const Operand* arguments;
  std::uint32_t first_output;
  std::uint32_t node;
};

// Steps that can only run one after the other, and so need no counter between them.
struct Strand {
  std::uint32_t first_step = 0;
  std::uint32_t end_step = 0;
  std::uint32_t predecessors = 0;
  std::uint32_t first_successor = 0;
  std::uint32_t end_successor = 0;
  bool waits = false;
};

// The nodes of the graph's top, a loop's body, a condition or an arm.
struct Block {
  std::vector<Step> steps;                   // in an order in which one thread can run them
  std::vector<Strand> strands;               // empty if no two steps can overlap
  std::vector<std::uint32_t> first_strands;  // those with no predecessor
  std::vector<std::uint32_t> successors;
  std::vector<Operand> results;
  std::uint32_t tasks = 0;
  bool waits = false;
  std::uint32_t first_cost = 0;  // where a thread keeps its own two costs, and then one for each strand
};

struct PlanInput {
  std::string name;
  std::uint32_t slot;
  const VariableType* type;
  Conform conform;
  std::optional<Value> default_value;
};

struct PlanOutput {
  std::string name;
  Operand operand;
};

struct PlanMemory {
  std::shared_ptr<const ManagerData> manager{};
  Value initial{};
  std::uint32_t first_slot = 0;  // of the version that a run starts with, and of its last
  std::uint32_t last_slot = 0;
};

struct PlanData {
  explicit PlanData(std::size_t constant_count) : constants(constant_count) {}

  std::span<const PlanVariable> outputs_of(const PlanNode& node) const noexcept {
    return std::span(variables).subspan(node.first_output_variable, node.outputs);
  }

  std::vector<PlanNode> nodes;
  std::vector<Block> blocks;  // the graph's top is the first
  std::vector<PlanVariable> variables;
  std::vector<std::vector<std::uint32_t>> shared_slots;  // by scope: those whose values are not inline
  std::vector<PlanInput> inputs;                         // by name
  std::vector<PlanOutput> outputs;                       // by name
  std::optional<PlanMemory> memory;
  std::vector<Operand> arguments;      // those of all steps, side by side
  std::vector<Operand> in_order;       // the slots of level 0, for arguments that were copied
  std::vector<std::string> resources;  // sorted
  bool can_pause = false;
  bool waits = false;
  bool has_policies = false;
  std::uint32_t first_after_collect = UINT32_MAX;  // the retry of a collected failure changes no earlier node's inputs
  std::shared_ptr<const CostTable> cost_table;
  Value out_of_memory;  // a Failure, made beforehand for when there is no memory to make one
  Frame constants;
  SchemaData schema;

  // Apart, since the trace writer holds it for a while, and must not be the one to destroy the user's functions.
  std::shared_ptr<PlanShape> shape = std::make_shared<PlanShape>();

  // See PlanIdentity::of().
  mutable std::mutex identity_mutex;
  mutable std::shared_ptr<const PlanIdentity> identity;
};

}  // namespace cellflow::detail
