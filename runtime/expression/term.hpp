// A compiled expression is a tree of Terms.
#pragma once

#include <array>
#include <cellflow/detail/function.hpp>
#include <cellflow/node_context.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "runtime/expression/functions.hpp"
#include "runtime/expression/pattern.hpp"
#include "runtime/expression/syntax.hpp"

namespace cellflow::detail::cel {

inline constexpr std::size_t deepest_macro = 16;

// The locals after those of the macros are the items of an `each`.
inline constexpr std::size_t most_each_lists = 8;
inline constexpr std::size_t local_count = deepest_macro + most_each_lists;

// The variables that one evaluation can read: the node's arguments, and the loop variables of the enclosing macros.
struct Scope {
  Scope(const Operand* node_arguments, Levels node_levels, NodeContext* node_context) noexcept
      : arguments(node_arguments), levels(node_levels), context(node_context) {}

  const Operand* arguments;
  Levels levels;
  NodeContext* context;                                              // null outside a node
  std::array<const Value*, local_count> locals;                      // uninitialised until a macro sets its own entry
  std::array<const std::exception_ptr*, deepest_macro> bind_errors;  // why a cel.bind() has a null in `locals`
  const Value* extras = nullptr;  // values that the node itself has made; see make_extra()
  std::size_t items_visited = 0;  // by all macros together
  std::size_t bytes_held = 0;     // by the lists and maps that are being built
};

// One operation of a compiled expression. A Term owns the Terms of its operands.
//
// Threads: any number may evaluate at once.
class Term {
 public:
  Term() = default;
  Term(const Term&) = delete;
  Term& operator=(const Term&) = delete;
  virtual ~Term() = default;

  // Returns a reference to the result. If the result already exists, as a constant or a part of an input does, the
  // reference points to that value and no reference count changes. A new value is put in `storage`. Throws Error.
  virtual const Value& evaluate(Scope& scope, Value& storage) const = 0;

  // Returns the term's value if it does not depend on any data, and null otherwise.
  virtual const Value* constant() const noexcept { return nullptr; }

  // Like evaluate(), but the caller owns the result.
  Value value(Scope& scope) const {
    Value storage;
    const Value& result = evaluate(scope, storage);
    if (&result == &storage) return storage;
    return result;
  }
};

using TermPointer = std::unique_ptr<const Term>;
using Terms = std::vector<TermPointer>;

// Returns the memory that would be freed with the value.
std::size_t own_bytes(const Value& value) noexcept;

TermPointer make_constant(Value value);
TermPointer make_argument(std::size_t index);
TermPointer make_local(std::size_t depth);
TermPointer make_bound_local(std::size_t depth);  // the variable of a cel.bind()
TermPointer make_extra(std::size_t index);        // reads Scope::extras
TermPointer make_error(std::string message);
TermPointer make_select(TermPointer map, std::string key, bool only_test);  // `only_test` makes has(map.key)
TermPointer make_lookup(std::string name, Terms table_and_key);
TermPointer make_list(Terms items);
TermPointer make_map(Terms keys_and_values);
TermPointer make_call(const Builtin& function, Terms arguments);
TermPointer make_match(TermPointer text, Pattern pattern);

// Moves the operands into a new term. If `symbol` is not an operator, returns null and leaves `operands` unchanged.
TermPointer make_operator(const std::string& symbol, Terms& operands);

// Makes `operands[0] + operands[1]`, which lengthens the left list or string in place if nothing else holds it. The
// left operand must be a variable that nothing reads afterwards.
TermPointer make_append(Terms& operands);

// Makes `parts[0].orValue(parts[1])` if `unwraps`, and else `parts[0].or(parts[1])`.
TermPointer make_alternative(bool unwraps, Terms parts);

// A loop over a list or a map.
struct Macro {
  enum class Kind : std::uint8_t { all, exists, exists_one, filter, map };

  static Macro of(const Syntax& syntax, std::size_t depth);

  Kind kind;
  std::string what;  // for errors, as in "all()"
  bool has_condition;

  // Scope::locals[depth] is each item or key. With two variables it is each index or key, and the next is its item.
  std::size_t depth;
  bool has_two_variables;
};

// `parts` holds the list or map to iterate over, followed by the macro's bodies.
TermPointer make_macro(const Macro& macro, Terms parts);

// `parts` holds the value of Scope::locals[depth], and the expression that reads it. An error in the value counts only
// if the expression does read it.
TermPointer make_bind(std::size_t depth, Terms parts);

}  // namespace cellflow::detail::cel
