// What a workflow file says, checked for its form. Its names are resolved when it is lowered to a graph.
#pragma once

#include <cellflow/duration.hpp>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runtime/calls/exec.hpp"
#include "runtime/expression/syntax.hpp"
#include "runtime/records/record_layout.hpp"
#include "runtime/workflow/yaml_tree.hpp"

namespace cellflow::detail {

struct Expression {
  Where where(std::size_t offset = 0) const { return scalar->where_in_text(start + offset); }

  Yaml::Pointer scalar;
  std::size_t start = 0;  // in the scalar's text; 0 unless it is inside ${...}
  cel::Syntax syntax;
};

struct Name {
  std::string text;
  Where where;
};

struct Assignment {
  Name name;
  Expression value;
};

using Assignments = std::vector<Assignment>;

// Text with ${expressions} in it.
using Template = std::vector<std::variant<std::string, Expression>>;

struct NodeSpec;
struct WorkflowSpec;

// An arm of a branch; or the body of a loop, whose `when` is the condition of a while.
struct BodySpec {
  std::optional<Expression> when{};
  std::vector<NodeSpec> nodes;
  std::optional<Expression> yield{};
};

struct NodeSpec {
  enum class Kind : std::uint8_t { expr, map, for_each, while_loop, branch, workflow, call, exec, worker };

  static constexpr std::array<const char*, 9> kind_names{"expr",     "map",  "for",  "while", "branch",
                                                         "workflow", "call", "exec", "worker"};

  const char* kind_name() const noexcept { return kind_names.at(static_cast<std::size_t>(kind)); }

  Name name;
  Kind kind = Kind::expr;
  std::optional<Expression> expression{};  // of an expr, or the stdin of an exec
  std::vector<BodySpec> bodies{};
  Assignments lists{};
  Assignments carry{};
  Assignments next{};
  Assignments with{};
  Name target{};  // the function, file or program
  std::shared_ptr<const WorkflowSpec> included{};
  std::vector<Template> command{};
  std::optional<Template> input_template{};
  OutputParse parse = OutputParse::text;
  bool collects = false;
  std::size_t concurrency = 0;
  std::uint64_t max_iterations = 10'000;

  std::vector<Name> after{};
  std::uint32_t retries = 0;
  std::optional<Duration> backoff{};
  std::optional<std::chrono::nanoseconds> timeout{};
  std::optional<Expression> fallback{};
};

struct WorkflowSpec {
  std::string name;
  Where where;
  RecordLayout layout{};
  std::vector<Name> input_names{};  // as the layout's fields
  Map params{};
  std::vector<Name> param_names{};
  std::optional<Expression> filter{};
  std::vector<NodeSpec> nodes{};
  Assignments outputs{};

  // All that results depend on but the params, by subject and aspect.
  Map traits{};

  // Limits that become traits where a fallback or a collecting map can turn their failure into a result.
  Map limits{};

  std::size_t all_nodes = 0;  // also nested and included ones
  std::vector<std::string> files{};
  std::string folder{};
};

// Also reads the files that it includes. Throws WorkflowError.
std::shared_ptr<const WorkflowSpec> read_workflow(const std::string& path);

// The file's params with some replaced. With `from_text`, a string is read as the type that the file's value has.
// Throws WorkflowError.
Map params_of(const WorkflowSpec& spec, const Map& replaced, bool from_text);

// Every expression of the node itself, and none of the nodes inside it.
std::vector<const Expression*> expressions_of(const NodeSpec& node);

}  // namespace cellflow::detail
