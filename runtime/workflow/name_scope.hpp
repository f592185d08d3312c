// Resolves the names in expressions, and orders nodes by the names that they use.
#pragma once

#include <cellflow/ref.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "runtime/expression/compiler.hpp"
#include "runtime/workflow/spec.hpp"

namespace cellflow::detail {

// What a name stands for: a constant, or a variable of the graph.
struct Binding {
  const char* role = "";  // for messages: "an input", "a node", ...
  std::optional<Value> constant{};
  Node variable{};  // empty for a constant, a local and an extra
  cel::Shape shape = cel::Shape::unknown;
  std::string origin{};  // the id of its OutlineItem, or empty if it has none
  bool is_node = false;
  bool is_built_in = false;            // whether the file may declare the name itself
  std::optional<std::size_t> local{};  // set for an item of `each`; see cel::Scope::locals
  std::optional<std::size_t> extra{};  // set for a key or an aggregate of a group; see cel::Scope::extras
  std::string secret_variable{};       // is not empty only for a secret, which has no value that an expression can read
  bool is_unreadable = false;          // is set for `memory` where no version of it exists yet
};

// The names that are visible at the top of a workflow, or in one body inside it.
class NameScope {
 public:
  explicit NameScope(const WorkflowSpec& spec);
  explicit NameScope(const NameScope* outer) : memory(outer->memory), outer_(outer), folder_(outer->folder_) {}

  // Adds a name, and returns its binding for the caller to fill in. Throws WorkflowError if this scope or an outer
  // one already has the name.
  Binding& declare(const Name& name, const char* role);

  // Both functions also look in the outer scopes. find() returns null for an unknown name.
  const Binding* find(const std::string& name) const;
  std::vector<std::string> names() const;

  // Gives `memory` a new meaning in this scope.
  Binding& rebind_memory() { return bindings_["memory"]; }

  // What the nodes of this scope know of the memory.
  struct MemoryInScope {
    const MemorySpec* spec;
    Node version;
    std::string origin{};                      // the id of the node that has made the version
    std::vector<const Expression*> readers{};  // those of the node around the scope, or of the outputs
  };
  std::optional<MemoryInScope> memory;

 private:
  const NameScope* outer_ = nullptr;
  Binding folder_;  // what `workflow_dir` means, unless the file declares that name itself
  std::map<std::string, Binding> bindings_;
};

// Compiles the expressions of one node, and gathers the variables that become its arguments.
class Binder final : private cel::Names {
 public:
  // Messages name `subject`, such as `node "route"`. The Binder adds its warnings to `warnings`, and the origin of each
  // variable that it finds to `origins`.
  Binder(const NameScope& scope, std::string subject, std::vector<std::string>& warnings,
         std::set<std::string>& origins) noexcept
      : scope_(&scope), subject_(std::move(subject)), warnings_(warnings), origins_(origins) {}

  using Compile = cel::Compiled (*)(const cel::Syntax& syntax, cel::Names& names);

  // Throws WorkflowError. If `label` is given, an error in evaluating the expression starts with it.
  cel::Compiled compile(const Expression& expression, const std::string& label = {}, Compile how = cel::compile);

  // From now on, names are looked up in `scope`, which must outlive that use.
  void enter(const NameScope& scope) noexcept { scope_ = &scope; }

  // Returns the position of the new argument.
  std::size_t add_argument(const Node& variable);

  const NameScope& scope() const noexcept { return *scope_; }
  const std::vector<Node>& arguments() const noexcept { return arguments_; }

 private:
  std::optional<cel::Compiled> find(const std::string& name) override;
  std::vector<std::string> all() const override;
  void note_uncertain_division(std::size_t offset) override;

  std::optional<cel::Compiled> find_local(const std::string& name);
  void check_strings(const Expression& expression, const cel::Syntax& syntax);
  void check_quotes(const Expression& expression);
  void warn(const Where& where, const std::string& message);

  const NameScope* scope_;
  std::string subject_;
  std::vector<std::string>& warnings_;
  std::set<std::string>& origins_;
  const Expression* current_ = nullptr;  // the expression that is being compiled
  std::vector<Node> arguments_;
  std::map<std::string, std::size_t> positions_;  // the position in arguments_ of each name that was used
};

// Adds the names that a node, or any node inside it, takes from outside.
void collect_uses(const NodeSpec& node, std::set<std::string>& names);

// Returns the positions of the nodes, ordered so that each node comes after the nodes that it uses, and otherwise as in
// the file. A node that reads or updates the memory also comes after the last update above it. Throws WorkflowError for
// a cycle.
std::vector<std::uint32_t> order_of(const std::vector<NodeSpec>& nodes);

}  // namespace cellflow::detail
