// Digests that know variables and nodes by their names, and not by their numbers. A resume uses them to tell whether a
// plan only adds to another. They are stored, so they must stay the same in every release.
#pragma once

#include <cstdint>

#include "runtime/graph/graph_builder.hpp"

namespace cellflow::detail {

// All constants have the same digest here.
std::uint64_t named_digest_of_variable(const GraphBuilder::Declarations& graph, std::uint32_t variable) noexcept;

// Covers the node's arguments, edges and results. It leaves out what only the nodes inside it read.
std::uint64_t named_wiring_of(const GraphBuilder::Declarations& graph, std::uint32_t node) noexcept;

}  // namespace cellflow::detail
