// The pieces that the parts of a workflow file are made of.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "runtime/expression/syntax.hpp"
#include "runtime/workflow/yaml_tree.hpp"

namespace cellflow::detail {

// A parsed expression, with the YAML scalar that it came from.
struct Expression {
  // The location in the file of the byte at `offset` in the expression.
  Where where(std::size_t offset = 0) const { return scalar->where_in_text(start + offset); }

  // Lists the uses of names that come from outside the node.
  std::vector<cel::NameUse> outside_names() const;

  Yaml::Pointer scalar;
  std::size_t start = 0;  // its offset in the scalar's text; 0 unless the expression is inside ${...}
  cel::Syntax syntax;
  std::vector<std::string> locals{};  // the CallLocals that its node gives it, which hide any other use of their names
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

// A key of a node's YAML map, and how its value enters WorkflowSpec::traits.
struct NodeKey {
  enum class Trait : std::uint8_t {
    expressions,  // the value holds expressions, whose spacing and comments do not count
    text,         // the value counts letter for letter
    version,      // the value may be a map, of which only the "version" counts
    none,         // the value changes only how a result is reached, or the traits describe it in other entries
  };

  const char* name;
  Trait trait = Trait::expressions;
  bool counts_if_absent = true;  // false for a key that the first release lacked, since stored traits do not have it
};

}  // namespace cellflow::detail
