// The contents of a workflow file, after its form has been checked. Lowering resolves the names in it later.
#pragma once

#include <array>
#include <cellflow/duration.hpp>
#include <cellflow/value.hpp>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "runtime/calls/exec.hpp"
#include "runtime/expression/syntax.hpp"
#include "runtime/records/record_layout.hpp"
#include "runtime/workflow/yaml_tree.hpp"

namespace cellflow::detail {

// A parsed expression, with the YAML scalar that it came from.
struct Expression {
  // The location in the file of the byte at `offset` in the expression.
  Where where(std::size_t offset = 0) const { return scalar->where_in_text(start + offset); }

  Yaml::Pointer scalar;
  std::size_t start = 0;  // its offset in the scalar's text; 0 unless the expression is inside ${...}
  cel::Syntax syntax;
};

struct Name {
  std::string text;
  Where where;
};

// One "name: expression" entry of a YAML map.
struct Assignment {
  Name name;
  Expression value;
};

using Assignments = std::vector<Assignment>;

// Text with ${expressions} in it.
using Template = std::vector<std::variant<std::string, Expression>>;

struct NodeSpec;
struct WorkflowSpec;

// A key of a node's YAML map, and how its value enters WorkflowSpec::traits.
struct NodeKey {
  enum class Trait : std::uint8_t {
    expressions,  // the value holds expressions, whose spacing and comments do not count
    text,         // the value counts letter for letter
    none,         // the value changes only how a result is reached, or the traits describe it in other entries
  };

  const char* name;
  Trait trait = Trait::expressions;
};

// Each kind of node has a struct below. Its `keys` are the keys that the kind accepts besides the policies, and the
// first key is the name of the kind.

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

// Calls a C++ function that is registered in Functions.
struct CallSpec {
  static constexpr std::array keys{NodeKey{"call", NodeKey::Trait::text}, NodeKey{"with"}};

  Name function;
  Assignments with;
};

// The parts that exec and worker nodes share.
struct CommandSpec {
  Name program;                     // the first word as the file spells it, for messages
  std::vector<Template> arguments;  // every word, the program included
  std::size_t concurrency = 0;      // the most processes at once; 0 means the number of threads
};

// Starts a program each time that the node runs.
struct ExecSpec {
  static constexpr std::array keys{NodeKey{"exec", NodeKey::Trait::text}, NodeKey{"stdin", NodeKey::Trait::text},
                                   NodeKey{"parse"}, NodeKey{"concurrency", NodeKey::Trait::none}};

  CommandSpec command;
  std::variant<std::monostate, Expression, Template> input;  // the program's standard input
  OutputParse parse = OutputParse::text;
};

// Sends a request to a long-lived process.
struct WorkerSpec {
  static constexpr std::array keys{NodeKey{"worker", NodeKey::Trait::text}, NodeKey{"with"},
                                   NodeKey{"concurrency", NodeKey::Trait::none},
                                   NodeKey{"startup", NodeKey::Trait::none}};

  CommandSpec command;
  Assignments with;
  std::chrono::nanoseconds startup{0};
};

// Messages list the kinds in this order. To add a kind, add its struct here. The compiler then asks for an overload of
// NodeReader::read_kind() in node_reader.cpp, of add_parts() in spec.cpp, and of Lowering::lower().
using KindSpec =
    std::variant<ExprSpec, MapSpec, ForSpec, WhileSpec, BranchSpec, IncludeSpec, CallSpec, ExecSpec, WorkerSpec>;

// The settings that a node of any kind can have.
struct PolicySpec {
  static constexpr std::array keys{NodeKey{"after"}, NodeKey{"retry", NodeKey::Trait::none},
                                   NodeKey{"backoff", NodeKey::Trait::none}, NodeKey{"timeout", NodeKey::Trait::none},
                                   NodeKey{"fallback"}};

  std::vector<Name> after;
  std::uint32_t retries = 0;
  std::optional<Duration> backoff;
  std::optional<std::chrono::nanoseconds> timeout;
  std::optional<Expression> fallback;
};

struct NodeSpec {
  Name name;
  PolicySpec policies;
  KindSpec kind;
};

// One workflow file. Its IncludeSpec nodes point to the files that it includes.
struct WorkflowSpec {
  std::string name;
  Where where;
  RecordLayout layout{};
  std::vector<Name> input_names{};  // in the order of the layout's fields
  Map params{};
  std::vector<Name> param_names{};
  std::set<std::string> date_params{};  // those that the file gives as an unquoted date
  std::optional<Expression> filter{};   // the file's "where"
  std::vector<NodeSpec> nodes{};
  Assignments outputs{};

  // Everything that the results depend on, except the params. It maps a subject, such as "the node total", to a map of
  // that subject's aspects. A batch stores the traits, and refuses to resume if they have changed.
  Map traits{};

  // The timeouts, retries and iteration limits of nodes, in the same form. Where a fallback or a collecting map can
  // turn a node's failure into a result, the node's limits affect the results, and so they are in `traits` instead.
  Map limits{};

  std::size_t all_nodes = 0;         // counts nested and included nodes too
  std::vector<std::string> files{};  // this file, and then all that it includes
  std::string folder{};              // the absolute path of this file's folder
};

// Reads a workflow file, and the files that it includes. Throws WorkflowError.
std::shared_ptr<const WorkflowSpec> read_workflow(const std::string& path);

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

}  // namespace cellflow::detail
