#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cellflow::detail {

// The parts of a plan that the trace needs: names and edges. An event identifies its node by an index into `nodes`.
struct PlanShape {
  struct Node {
    std::string path;
    std::string parent;
    std::string_view kind;  // a string literal: "node", "map", ...
    bool hidden = false;    // whether the node is left out of the stored plan
    bool waits = false;     // whether its spans spend some of their time without occupying a thread
  };

  std::string workflow;
  std::vector<Node> nodes{};
  std::vector<std::pair<std::uint32_t, std::uint32_t>> edges{};
};

}  // namespace cellflow::detail
