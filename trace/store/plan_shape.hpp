#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cellflow::detail {

// What the trace knows of a plan: names and edges. A record names its node by an index into `nodes`.
struct PlanShape {
  struct Node {
    std::string path;
    std::string parent;
    std::string_view kind;  // a literal: "node", "map", ...
    bool hidden = false;    // it is left out of the stored plan
    bool waits = false;     // its spans hold no worker for some of their time
  };

  std::string workflow;
  std::vector<Node> nodes{};
  std::vector<std::pair<std::uint32_t, std::uint32_t>> edges{};
};

}  // namespace cellflow::detail
