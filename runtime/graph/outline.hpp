#pragma once

#include <deque>
#include <set>
#include <string>

namespace cellflow::detail {

struct PlanData;

// One box in the diagram of a workflow: a node, an input or an output.
struct OutlineItem {
  std::string id;
  std::string label;
  std::string kind;              // the kind of a node, or "input" or "output"
  std::string parent;            // the id of the node around this one; empty at the top
  std::set<std::string> uses{};  // the ids of the items that this one reads or comes after
};

// A call is one box, without the nodes of the plan that it calls.
std::deque<OutlineItem> outline_of(const PlanData& plan);

}  // namespace cellflow::detail
