#pragma once

#include <cellflow/rules.hpp>
#include <cstddef>
#include <vector>

namespace cellflow::detail {

// The rules that have fired during a run in a session. They are stored with the version that the run adds.
//
// Threads: one at a time. The updates of a run's memory are ordered by their edges.
struct SessionFirings {
  // A version keeps about this many. The checkpoints and the trace have them all.
  static constexpr std::size_t most = 1000;

  void add(const std::vector<RuleFiring>& more) {
    if (all.size() < most) all.insert(all.end(), more.begin(), more.end());
  }

  std::vector<RuleFiring> all;
};

}  // namespace cellflow::detail
