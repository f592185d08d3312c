#pragma once

#include <cellflow/value.hpp>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/expression/functions.hpp"
#include "runtime/expression/kernel.hpp"
#include "runtime/expression/syntax.hpp"
#include "runtime/expression/term.hpp"

namespace cellflow::detail::cel {

// A compiled expression, and what the compiler knows about the type of its result.
struct Compiled {
  TermPointer term;
  Shape shape = Shape::unknown;
  KernelPointer kernel{};  // null if the expression adds tags, which a tile must not do
};

Compiled compile_constant(const Value& value);
Compiled compile_argument(std::size_t index, Shape shape);

Shape shape_of(const Value& value) noexcept;

// The names that an expression can use. The caller of compile() implements this interface.
class Names {
 public:
  // Returns the constant or node argument that `name` refers to, or nullopt if the name is unknown.
  virtual std::optional<Compiled> find(const std::string& name) = 0;

  // Returns every known name, so that an error can suggest one for a misspelled name.
  virtual std::vector<std::string> all() const = 0;

  // The compiler calls this for a division whose result depends on how the data spells its numbers: 7 / 2 is 3, but
  // 7.0 / 2 is 3.5. `offset` is the byte offset of the operator.
  virtual void note_uncertain_division(std::size_t offset) = 0;

 protected:
  ~Names() = default;
};

// Throws SourceError for an unknown name or function, or a malformed pattern.
Compiled compile(const Syntax& syntax, Names& names);

// The same for `variable + more`, where nothing reads the variable afterwards. See make_append().
Compiled compile_append(const Syntax& syntax, Names& names);

// Evaluates an expression that has no variables. As CEL specifies, an unknown name is an error only if that part of the
// expression is evaluated. Throws Error.
Value evaluate(std::string_view text);

}  // namespace cellflow::detail::cel
