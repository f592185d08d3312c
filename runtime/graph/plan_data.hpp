// A compiled plan: everything that the scheduler reads, with every name already turned into an index.
#pragma once

#include <algorithm>
#include <cellflow/detail/node_builder.hpp>
#include <cellflow/value.hpp>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/executor/cost.hpp"
#include "runtime/graph/levels.hpp"
#include "runtime/requests/route.hpp"
#include "state/cells/frame.hpp"
#include "state/cells/schema_data.hpp"
#include "trace/store/plan_shape.hpp"

namespace cellflow::detail {

inline constexpr std::uint32_t no_node = UINT32_MAX;

class AsyncSemaphore;
struct ManagerData;
struct PlanData;
struct PlanIdentity;

// A list that a loop or a reduce reads.
struct ListSource {
  Operand list;
  const ListReader* reader;
  std::uint32_t variable;      // the list's variable, which messages name
  std::uint32_t item = 0;      // the item's variable, which messages name
  bool moves_items = false;    // whether the body takes the item, and the loop may empty the list
  bool is_in_digests = false;  // whether another node may need the digest of the list, which must then stay whole
};

// How a call is joined to the plan that it calls.
struct CallLink {
  struct Input {
    std::uint32_t slot = 0;           // in the called plan's frame
    std::optional<Operand> argument;  // is empty if the input has its default
    Value default_value;
    Conform conform = nullptr;  // null if the argument has the right form already
  };

  struct Output {
    Operand operand;            // in the called plan
    Conform conform = nullptr;  // as for an input
  };

  std::shared_ptr<const PlanData> plan;  // null if a plan calls itself
  std::uint32_t block = 0;               // the called plan's top, and below that its scope, as this plan numbers them
  std::uint32_t scope = 0;
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  std::uint32_t max_depth = 0;  // of the called plan's recursion, or 0 if it has none

  // Where the called plan is recursive, a call adds this number to the context. It is 0 for a call from another plan,
  // and a plan's calls of itself count from 1.
  std::uint32_t step = 0;
};

// The extra data of a reduce, and of a node that contains other nodes. NodeBuilder lists the blocks of each kind.
struct Compound {
  std::vector<std::uint32_t> blocks;

  // The first slots of a loop's frame hold one item of each list.
  std::uint32_t scope = 0;
  std::vector<ListSource> lists;
  std::vector<Operand> starts;               // the first value of each carried variable, or the start of a reduce
  std::vector<std::uint32_t> carried_slots;  // one for each start

  // A loop's outputs are a list from each writer, and then the carried values.
  std::vector<MakeListWriter> writers;

  std::shared_ptr<const Reducer> reducer;
  bool collects = false;  // whether a failed iteration becomes a result, and does not fail the node
  MapOptions map_options;
  TileForm tile_form = TileForm::none;  // how the body of a map or a stream can run in tiles; compile() sets it
  WhileOptions while_options;
  NodeBuilder::Reshape reshape = NodeBuilder::Reshape::none;

  std::vector<std::uint32_t> stages;             // the in_order nodes of a map or a stream
  std::uint32_t stage = 0;                       // an in_order node's position among those
  std::vector<std::chrono::nanoseconds> delays;  // one for each arm of a race
  CallLink call;

  // The members below are for a stream. A stream's only entry in `lists` is its Source, or its ChunkInput.
  const StreamEnds* ends = nullptr;  // null for a stream of chunks
  Operand sink;
  StreamOptions stream_options;
  std::function<Map(const Value& item)> place_of_item;  // may be empty; see ValueGraph::Stream
};

// Limits how many attempts of one node run at once, over all runs of all plans that contain the node.
struct Concurrency {
  Concurrency(std::size_t size, std::size_t retrying) noexcept : permits(size), most_retrying(retrying) {}

  std::size_t permits;        // 0 means as many as the node's first run has threads
  std::size_t most_retrying;  // while so many executions are being retried, no first attempt starts
  std::once_flag made;        // guards the creation of `semaphore` on first use
  std::shared_ptr<AsyncSemaphore> semaphore;
};

// Says how to run a node that needs more than one plain call on a thread of the arena.
struct Policy {
  enum class Call : std::uint8_t { in_line, blocking, async };

  Call call = Call::in_line;
  std::vector<std::string> resources;  // sorted
  std::shared_ptr<Concurrency> concurrency;
  std::chrono::nanoseconds timeout{0};
  std::shared_ptr<const Route> route;  // may be null

  // Whether the function is asynchronous and makes a Request, which follows the route and keeps the time itself.
  bool makes_requests = false;

  Retry retry{.retries = 0};
  std::shared_ptr<const Function> fallback;
  std::vector<Operand> fallback_arguments;
};

// One node of a plan. Nodes are numbered in declaration order, and a node comes before the nodes inside it.
struct PlanNode {
  bool takes(const Operand& operand) const noexcept { return std::ranges::find(taken, operand) != taken.end(); }
  bool is_repeated_inside() const noexcept { return repeated || (policy && policy->retry.retries != 0); }
  bool is_recursion() const noexcept { return kind == NodeKind::call && !compound->call.plan; }

  NodeKind kind = NodeKind::function;

  // The node owns a range of slots in its frame. The slots [first_slot, first_output) are for the nodes in its arms,
  // and its outputs follow them. A node with no value still has one output, which holds its status.
  std::uint32_t first_slot = 0;
  std::uint32_t first_output = 0;
  std::uint32_t outputs = 0;
  bool has_value = true;
  bool helper = false;                            // see NodeBuilder::Helper
  std::optional<std::chrono::nanoseconds> sleep;  // is set for a pause that is a sleep; see NodeBuilder::set_sleep()
  const char* answer_type = "";                   // of a pause; see WaitingNode
  const char* shown_kind = nullptr;               // if set, the trace shows this text as the node's kind

  std::shared_ptr<const Function> function;
  std::vector<Operand> arguments;
  std::shared_ptr<Compound> compound;    // not changed once the node is declared
  std::shared_ptr<const Policy> policy;  // null for most nodes

  std::vector<std::uint32_t> reads;  // the outside variables that the node or its bodies use
  std::uint32_t first_read = 0;      // the variable of the node's first argument
  std::uint32_t first_output_variable = 0;

  // compile() sets the members below.
  std::vector<std::uint32_t> predecessor_slots;  // the first output of each predecessor, in declaration order
  std::vector<std::uint32_t> order_only_slots;   // the same for its after() edges
  std::vector<Operand> taken;                    // the outside values that the node or its bodies take
  std::uint64_t wiring = 0;                      // a digest of the node's arguments, edges and results
  std::uint64_t named_wiring = 0;         // the same by names, so that it stays as it is when other nodes are added
  std::vector<std::uint32_t> resources;   // the policy's resources, as indices into PlanData::resources
  bool waits = false;                     // whether the node, or one inside it, can wait without a thread
  bool repeated = false;                  // whether the node is inside a node that has retries
  bool runs_in_tile = false;              // if not, a row of a tile that reaches the node runs by itself
  bool takes_what_others_digest = false;  // whether one of `taken` is in the order_only_slots of a node
  bool recurses = false;                  // whether the node, or one inside it, is a call of the plan itself
  bool parks = false;                     // whether a pause can wait for its answer while the rest of the run goes on
  std::uint32_t shown = 0;                // its own index or, for a helper, that of the node whose span it is in
  std::uint32_t cost = 0;                 // the index, in a thread's costs, of the cost of one of its items
};

struct PlanVariable {
  Operand operand;
  std::string name;          // the name within the variable's node
  std::string source;        // the name in the span of a node that reads it; empty if only a helper's span shows it
  const VariableType* type;  // null for a constant
  const Value* constant = nullptr;  // null for any other variable
  std::optional<std::size_t> in_schema{};
};

// One node's entry in a block. It holds what the scheduler's inner loop reads.
struct Step {
  const Function* function;  // null for a node that is more than one call
  union {
    const Operand* arguments;  // of the function
    std::size_t task;          // without a function, the node's index among those of its block that need a NodeTask
  };
  std::uint32_t first_output;
  std::uint32_t node;
};

// A chain of steps that can only run one after the other, and so need no counter between them.
struct Strand {
  std::uint32_t first_step = 0;
  std::uint32_t end_step = 0;
  std::uint32_t predecessors = 0;     // the number of strands that must finish first
  std::uint32_t first_successor = 0;  // the start of a range in Block::successors
  std::uint32_t end_successor = 0;
  bool waits = false;
  bool recurses = false;
};

// The nodes of the graph's top, a loop's body, a condition or an arm.
struct Block {
  std::vector<Step> steps;                   // in an order in which one thread can run them
  std::vector<Strand> strands;               // empty if no two steps can overlap
  std::vector<std::uint32_t> first_strands;  // the strands that have no predecessor
  std::vector<std::uint32_t> successors;     // indices of strands
  std::vector<Operand> results;
  std::vector<bool> hands_over;  // for each result, whether it is moved out of its slot; empty if none is
  std::uint32_t tasks = 0;       // the number of steps that need a NodeTask
  std::uint32_t owner = 0;       // the node that holds the block; no_node for the top of a plan
  bool waits = false;
  bool recurses = false;

  // An index into a thread's costs. The block's own two costs start there, and one for each strand follows.
  std::uint32_t first_cost = 0;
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
  const VariableType* type;
  std::uint64_t named_source;  // a digest of its variable, as in PlanNode::named_wiring
};

// What a plan's durable runs know of it besides its nodes.
struct PlanVersion {
  std::string name{};  // see Graph::set_version()
  Map source{};        // see PlanRecord::source

  // Whether a run that ends ok is final: its outputs are saved, and nothing of it ever runs again.
  bool saves_outputs = false;
};

struct PlanMemory {
  std::shared_ptr<const ManagerData> manager{};
  Value initial{};
  std::uint32_t first_slot = 0;  // the slot of the version that a run starts with
  std::uint32_t last_slot = 0;   // the slot of the run's last version
};

struct PlanData {
  explicit PlanData(std::size_t constant_count) : constants(constant_count) {}

  std::span<const PlanVariable> outputs_of(const PlanNode& node) const noexcept {
    return std::span(variables).subspan(node.first_output_variable, node.outputs);
  }

  // Whether the first node is a stream that can say where its items come from. See ValueGraph::Stream.
  bool knows_places() const noexcept { return !nodes.empty() && nodes[0].compound && nodes[0].compound->place_of_item; }

  std::uint32_t resource_index(const std::string& name) const noexcept {
    return static_cast<std::uint32_t>(std::ranges::lower_bound(resources, name) - resources.begin());
  }

  bool collects() const noexcept { return first_after_collect != UINT32_MAX; }

  // The nodes, blocks, variables and scopes of each plan that this one calls come after its own.
  std::vector<PlanNode> nodes;
  std::vector<Block> blocks;  // the graph's top is the first
  std::vector<PlanVariable> variables;
  std::vector<std::vector<std::uint32_t>> shared_slots;  // for each scope, the slots whose values are not inline
  std::vector<PlanInput> inputs;                         // sorted by name
  std::vector<PlanOutput> outputs;                       // sorted by name
  std::optional<PlanMemory> memory;
  std::vector<Operand> arguments;          // the arguments of all steps, one after another
  std::vector<Operand> in_order;           // slots 0, 1, 2... of level 0, for a call whose arguments were copied there
  std::vector<std::string> resources;      // sorted
  std::size_t tile_rows = most_tile_rows;  // the most rows in one tile
  std::uint32_t max_depth = 0;             // of its calls of itself, or 0 if it has none
  PlanVersion version;
  bool can_pause = false;
  bool parks = false;  // whether some node does
  bool has_stream = false;
  bool waits = false;
  bool has_policies = false;
  bool can_read_stop_token = false;  // whether the function of any node can

  // Running a collected failure again cannot change the inputs of any node before this one.
  std::uint32_t first_after_collect = UINT32_MAX;

  std::shared_ptr<const CostTable> cost_table;  // describes the measurements that each thread keeps for this plan
  Value out_of_memory;                          // a Failure, made beforehand for when there is no memory to make one
  Frame constants;
  SchemaData schema;

  // The shape is a separate object because the trace writer holds it for a while. If the writer held the whole plan, it
  // might be the one to destroy the user's functions.
  std::shared_ptr<PlanShape> shape = std::make_shared<PlanShape>();

  // See PlanIdentity::of().
  mutable std::mutex identity_mutex;
  mutable std::shared_ptr<const PlanIdentity> identity;
};

}  // namespace cellflow::detail
