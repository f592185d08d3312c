// The contents of a workflow file, after its form has been checked. Lowering resolves the names in it later.
#pragma once

#include <array>
#include <cellflow/duration.hpp>
#include <cellflow/value.hpp>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "runtime/records/record_layout.hpp"
#include "runtime/workflow/call_spec.hpp"
#include "runtime/workflow/data_spec.hpp"
#include "runtime/workflow/memory_spec.hpp"
#include "runtime/workflow/spec_parts.hpp"

namespace cellflow::detail {

struct NodeSpec;
struct WorkflowSpec;

// Each kind of node has a struct, below or in call_spec.hpp. Its `keys` are the keys that the kind accepts besides the
// policies, and the first key is the name of the kind.

// Evaluates one expression.
struct ExprSpec {
  static constexpr std::array keys{NodeKey{"expr"}};

  Expression expression;
};

// The parts that the three kinds of loop share. A part stays empty if the kind has no key for it.
struct LoopSpec {
  Assignments lists;  // each item variable, with the expression for its list
  Assignments carry;  // each carried variable, with its first value
  Assignments next;   // the values of carried variables for the next iteration
  std::vector<NodeSpec> nodes;
  std::optional<Expression> yield;
};

// Runs its nodes for each item, in parallel.
struct MapSpec {
  static constexpr std::array keys{NodeKey{"map"}, NodeKey{"nodes", NodeKey::Trait::none}, NodeKey{"yield"},
                                   NodeKey{"concurrency", NodeKey::Trait::none}, NodeKey{"on_error"}};

  LoopSpec loop;
  std::size_t concurrency = 0;  // 0 if the file sets no limit
  bool collects = false;        // whether a failed iteration becomes an item of the result
};

// Runs its nodes for one item at a time.
struct ForSpec {
  static constexpr std::array keys{NodeKey{"for"}, NodeKey{"carry"}, NodeKey{"nodes", NodeKey::Trait::none},
                                   NodeKey{"next"}, NodeKey{"yield"}};

  LoopSpec loop;
};

// Repeats its nodes while a condition holds.
struct WhileSpec {
  static constexpr std::array keys{NodeKey{"while"}, NodeKey{"carry"}, NodeKey{"nodes", NodeKey::Trait::none},
                                   NodeKey{"next"}, NodeKey{"max_iterations", NodeKey::Trait::none}};

  Expression condition;
  LoopSpec loop;
  std::uint64_t max_iterations = 0;
};

struct ArmSpec {
  std::optional<Expression> when;  // only the last arm may have none
  std::vector<NodeSpec> nodes;
  std::optional<Expression> yield;
};

// Runs the first arm whose condition holds.
struct BranchSpec {
  static constexpr std::array keys{NodeKey{"branch"}};

  std::vector<ArmSpec> arms;
};

// Runs another workflow file, with `with` as its record.
struct IncludeSpec {
  static constexpr std::array keys{NodeKey{"workflow", NodeKey::Trait::none}, NodeKey{"with"}};

  Name file;
  std::shared_ptr<const WorkflowSpec> workflow;
  Assignments with;
};

// Changes the memory. It is the kind of a node that has "update", "append" or both.
struct UpdateSpec {
  static constexpr std::array keys{NodeKey{"update"}, NodeKey{"append"}};

  Assignments sets;  // by the name of the field, such as "workflow.severity"
  Assignments appends;
};

// Waits for an answer, which becomes its value.
struct PauseSpec {
  static constexpr std::array keys{NodeKey{"pause"}, NodeKey{"type", NodeKey::Trait::text}};
  static constexpr std::array types{"bool", "int", "double", "string", "list", "map", "any"};

  Expression question;
  const char* type = "any";  // of its answer
};

// Waits for a time that the file gives, or for what an expression gives: a duration, or the time at which to go on.
struct SleepSpec {
  static constexpr std::array keys{NodeKey{"sleep", NodeKey::Trait::text}};

  std::variant<std::chrono::nanoseconds, Expression> time;
};

// Messages list the kinds in this order. To add a kind, add its struct here. The compiler then asks for an overload of
// NodeReader::read_kind() in node_reader.cpp, of add_parts() in spec.cpp, and of Lowering::lower().
using KindSpec = std::variant<ExprSpec, MapSpec, ForSpec, WhileSpec, BranchSpec, IncludeSpec, CallSpec, ExecSpec,
                              WorkerSpec, HttpSpec, PythonSpec, UpdateSpec, PauseSpec, SleepSpec>;

// The settings that a node of any kind can have.
struct PolicySpec {
  static constexpr std::array keys{NodeKey{"after"}, NodeKey{"retry", NodeKey::Trait::none},
                                   NodeKey{"backoff", NodeKey::Trait::none}, NodeKey{"timeout", NodeKey::Trait::none},
                                   NodeKey{"fallback"}};

  std::vector<Name> after{};
  std::uint32_t retries = 0;
  std::optional<Duration> backoff{};
  std::optional<std::chrono::nanoseconds> timeout{};
  std::optional<Expression> fallback{};
  bool retries_only_transient = false;  // see is_transient()
};

struct NodeSpec {
  Name name;
  PolicySpec policies;
  KindSpec kind;
};

// One workflow file. Its IncludeSpec nodes point to the files that it includes.
struct WorkflowSpec {
  // Whether each record needs a run of its own.
  bool has_state() const noexcept { return memory || can_pause; }

  std::string name;
  Where where;
  RecordLayout layout{};
  std::vector<Name> input_names{};  // in the order of the layout's fields
  Map params{};
  std::vector<Name> param_names{};
  std::set<std::string> date_params{};  // those that the file gives as an unquoted date
  std::vector<SecretSpec> secrets{};
  std::vector<RateLimitSpec> rate_limits{};
  std::optional<Expression> filter{};  // the file's "where"
  std::optional<Expression> session{};
  std::optional<MemorySpec> memory{};  // a workflow with a session has one, which may have no fields
  bool can_pause = false;              // whether it, or a file that it includes, has a pause or a sleep
  std::vector<NodeSpec> nodes{};
  std::vector<TableSpec> tables{};
  RowsSpec rows{};  // those of the main output
  std::vector<ResultSpec> results{};
  std::vector<TestSpec> tests{};
  std::vector<std::string> notes{};  // on what was assumed in reading the tables
  bool uses_whole_record = false;    // whether an expression does; `keep: all` does not count
  bool uses_place = false;           // whether it reads input_file or input_line
  bool makes_objects = false;        // whether it may compute a timestamp, a duration or an optional

  // Everything that the results depend on, except the params. It maps a subject, such as "the node total", to a map of
  // that subject's aspects. A batch stores the traits, and refuses to resume if they have changed.
  Map traits{};

  // The timeouts, retries and iteration limits of nodes, in the same form. Where a fallback or a collecting map can
  // turn a node's failure into a result, the node's limits affect the results, and so they are in `traits` instead.
  Map limits{};

  // A digest of the content of each Python file, by the file's path from this workflow's folder.
  Map scripts{};

  std::size_t all_nodes = 0;         // counts nested and included nodes too
  std::vector<std::string> files{};  // this file, and then all that it includes, looks up in or runs as Python
  std::string folder{};              // the absolute path of this file's folder
};

// The file to read for a table, by the table's name, in place of the one that the workflow names.
using TableFiles = std::map<std::string, std::string>;

// Reads a workflow file, its tables, and the files that it includes. Throws WorkflowError.
std::shared_ptr<const WorkflowSpec> read_workflow(const std::string& path, const TableFiles& table_files = {});

// Returns the keys of one section of a workflow file, such as "params", without reading the rest. Throws WorkflowError.
std::vector<std::string> names_in_section(const std::string& path, const std::string& section);

// Throws WorkflowError if the workflow's outputs need not be one map with known keys. `use` is as in "an included
// workflow".
void check_gives_one_map(const WorkflowSpec& spec, const std::string& use);

// Returns the file's params, with the values of `replaced` instead of the file's own. With `from_text`, each of those
// values is a string, and is read as the type of the file's value. Throws WorkflowError.
Map params_of(const WorkflowSpec& spec, const Map& replaced, bool from_text);

// The name of a kind in a workflow file, such as "map". It is a string literal.
const char* name_of_kind(const KindSpec& kind);

// What a node holds, for code that treats all kinds alike. The pointers point into the NodeSpec.
struct NodeParts {
  std::vector<const Expression*> expressions;  // the node's own, without those of the nodes inside it
  std::vector<const std::vector<NodeSpec>*> bodies;
  std::vector<const Name*> variables;  // the names that the node binds for its bodies
};

NodeParts parts_of(const NodeSpec& node);

// Whether the node, or one inside it, is an update.
bool updates_memory(const NodeSpec& node);

// Returns the expressions of the outputs and the results. That of `keep: all` is left out.
std::vector<const Expression*> output_expressions(const WorkflowSpec& spec);

}  // namespace cellflow::detail
