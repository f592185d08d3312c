// Draws a workflow as a diagram. A node that contains other nodes is drawn as a box around them. The node itself also
// appears inside the box, where it stands for their result.
#pragma once

#include <deque>
#include <string>

#include "runtime/graph/outline.hpp"

namespace cellflow::detail {

std::string to_dot(const std::string& workflow, const std::deque<OutlineItem>& outline);
std::string to_mermaid(const std::deque<OutlineItem>& outline);

}  // namespace cellflow::detail
