// Pictures of a workflow. A node that holds others is a box around them, with the node itself inside as their result.
#pragma once

#include <deque>
#include <string>

#include "runtime/workflow/lowering.hpp"

namespace cellflow::detail {

std::string to_dot(const std::string& workflow, const std::deque<OutlineItem>& outline);
std::string to_mermaid(const std::deque<OutlineItem>& outline);

}  // namespace cellflow::detail
