// A compiled expression is a tree of Terms.
#pragma once

#include <array>
#include <cellflow/detail/function.hpp>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "runtime/expression/functions.hpp"
#include "runtime/expression/pattern.hpp"

namespace cellflow::detail::cel {

inline constexpr std::size_t deepest_macro = 16;

// What one evaluation reads.
struct Scope {
  Scope(const Operand* node_arguments, Levels node_levels, NodeContext* node_context) noexcept
      : arguments(node_arguments), levels(node_levels), context(node_context) {}

  const Operand* arguments;
  Levels levels;
  NodeContext* context;                            // null outside a node
  std::array<const Value*, deepest_macro> locals;  // each is set by its macro before it is read
};

// Threads: any number may evaluate at once.
class Term {
 public:
  Term() = default;
  Term(const Term&) = delete;
  Term& operator=(const Term&) = delete;
  virtual ~Term() = default;

  // Borrows a value that exists already, and otherwise makes it in `room`. So reading a constant or a part of an
  // input touches no reference count. Throws Error.
  virtual const Value& evaluate(Scope& scope, Value& room) const = 0;

  // Null unless it is the same for all data.
  virtual const Value* constant() const noexcept { return nullptr; }

  Value value(Scope& scope) const {
    Value room;
    const Value& result = evaluate(scope, room);
    if (&result == &room) return room;
    return result;
  }
};

using TermPointer = std::unique_ptr<const Term>;
using Terms = std::vector<TermPointer>;

TermPointer make_constant(Value value);
TermPointer make_argument(std::size_t index);
TermPointer make_local(std::size_t depth);
TermPointer make_error(std::string message);
TermPointer make_select(TermPointer map, std::string key, bool only_test);
TermPointer make_list(Terms items);
TermPointer make_map(Terms keys_and_values);
TermPointer make_call(const Builtin& function, Terms arguments);
TermPointer make_match(TermPointer text, Pattern pattern);

// Null if `symbol` is no operator; then the operands are left as they are.
TermPointer make_operator(const std::string& symbol, Terms& operands);

// The parts are the list or map, and then the bodies, which read the local at `depth`.
TermPointer make_macro(const std::string& name, std::size_t depth, Terms parts);

}  // namespace cellflow::detail::cel
