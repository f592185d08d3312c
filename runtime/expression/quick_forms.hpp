// The quick form of a function works on Datums, and handles only the usual arguments.
#pragma once

#include <span>
#include <string_view>

#include "runtime/graph/tile_data.hpp"
#include "runtime/graph/tile_memory.hpp"

namespace cellflow::detail::cel {

using Datums = std::span<const Datum>;

// Returns unknown for the arguments that it leaves to the Builtin.
using QuickFunction = Datum (*)(Datums arguments, TileMemory& memory);

struct QuickForm {
  std::string_view name;
  QuickFunction call;
};

std::span<const QuickForm> quick_optional_forms() noexcept;
std::span<const QuickForm> quick_time_forms() noexcept;

}  // namespace cellflow::detail::cel
