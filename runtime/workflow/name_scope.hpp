// The names that an expression can see, and what its compilation takes from them.
#pragma once

#include <cellflow/ref.hpp>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/expression/compiler.hpp"
#include "runtime/workflow/spec.hpp"

namespace cellflow::detail {

struct Binding {
  const char* role = "";  // "an input", "a node", ...
  std::optional<Value> constant{};
  Node variable{};  // unless it is a constant
  cel::Shape shape = cel::Shape::unknown;
  std::string origin{};  // what stands for it in the Outline, if anything does
  bool is_node = false;
};

// The names of a workflow's top, or of one body inside it.
class NameScope {
 public:
  explicit NameScope(const WorkflowSpec& spec);
  explicit NameScope(const NameScope* outer) noexcept : outer_(outer), folder_(outer->folder_) {}

  // Throws WorkflowError if the name is taken, here or around here.
  Binding& declare(const Name& name, const char* role);

  const Binding* find(const std::string& name) const;
  std::vector<std::string> names() const;

 private:
  const NameScope* outer_ = nullptr;
  Binding folder_;  // `workflow_dir`, unless the file has a name like that of its own
  std::map<std::string, Binding> bindings_;
};

// Compiles the expressions of one node, and gathers the variables that become its arguments.
class Binder final : private cel::Names {
 public:
  // `subject` is as in `node "route"`.
  Binder(const NameScope& scope, std::string subject, std::vector<std::string>& warnings,
         std::set<std::string>& origins) noexcept
      : scope_(scope), subject_(std::move(subject)), warnings_(warnings), origins_(origins) {}

  // Throws WorkflowError. Errors of the evaluation start with `label`, if there is one.
  cel::Compiled compile(const Expression& expression, const std::string& label = {});

  // Returns its position.
  std::size_t add_argument(const Node& variable);

  const std::vector<Node>& arguments() const noexcept { return arguments_; }

 private:
  std::optional<cel::Compiled> find(const std::string& name) override;
  std::vector<std::string> all() const override { return scope_.names(); }
  void note_uncertain_division(std::size_t offset) override;

  void check_quotes(const Expression& expression);
  void warn(const Where& where, const std::string& message);

  const NameScope& scope_;
  std::string subject_;
  std::vector<std::string>& warnings_;
  std::set<std::string>& origins_;
  const Expression* current_ = nullptr;
  std::vector<Node> arguments_;
  std::map<std::string, std::size_t> positions_;
};

// The positions of the nodes, each after those that it uses, and otherwise as in the file. Throws WorkflowError for a
// cycle.
std::vector<std::uint32_t> order_of(const std::vector<NodeSpec>& nodes);

}  // namespace cellflow::detail
