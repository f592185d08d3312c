// Builds nodes of the syntax tree, and turns the calls that bind names into macros.
//
// Only all, exists, exists_one, filter and map are macros to the compiler. The others are rewritten here as a map
// inside a function whose name starts with "@", so that no expression can call it directly.
#pragma once

#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/expression/syntax.hpp"

namespace cellflow::detail::cel {

[[noreturn]] void throw_too_deep(std::size_t offset);

template <class... Parts>
std::vector<Syntax> parts_of(Parts... parts) {
  std::vector<Syntax> all;
  (all.push_back(std::move(parts)), ...);
  return all;
}

// Throws SourceError if the tree is too deep.
Syntax make_syntax(Syntax::Kind kind, std::size_t offset, std::string_view text, std::vector<Syntax> parts);

// Returns the macro that a method call stands for, or the call itself if it is none.
Syntax expand_macro(Syntax call);

// `call` is a call of cel.bind().
Syntax expand_bind(Syntax call);

}  // namespace cellflow::detail::cel
