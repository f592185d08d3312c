#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "runtime/expression/syntax.hpp"
#include "runtime/expression/term.hpp"

namespace cellflow::detail::cel {

struct Compiled {
  TermPointer term;
  Shape shape = Shape::unknown;
};

Shape shape_of(const Value& value) noexcept;

// What an expression is compiled against.
class Names {
 public:
  // A constant or an argument, if the name is known.
  virtual std::optional<Compiled> find(const std::string& name) = 0;

  // For suggestions.
  virtual std::vector<std::string> all() const = 0;

  // Whether the result of the division at this byte depends on how the data spells its numbers.
  virtual void note_uncertain_division(std::size_t offset) = 0;

 protected:
  ~Names() = default;
};

// Throws SourceError for an unknown name or function, or a malformed pattern.
Compiled compile(const Syntax& syntax, Names& names);

// An expression by itself. As CEL has it, an unknown name is an error only where it is evaluated. Throws Error.
Value evaluate(std::string_view text);

}  // namespace cellflow::detail::cel
