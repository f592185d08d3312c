#pragma once

#include <cellflow/context.hpp>
#include <cellflow/detail/function.hpp>
#include <cstdint>
#include <vector>

#include "runtime/graph/levels.hpp"
#include "runtime/threads/stop_state.hpp"
#include "state/cells/state_core.hpp"

namespace cellflow::detail {

struct Recursion;

// Tells the iterations of a parallel loop which of them no longer matter.
class Cutoff {
 public:
  // Whether a lower index has failed, so that nothing that this index does can matter. Any thread may ask.
  virtual bool excludes(std::uint64_t index) const noexcept = 0;

 protected:
  ~Cutoff() = default;
};

// One context of a running plan, as its nodes see it: its own slots, the frames around it, and its path.
struct FrameView {
  // Whether any loop around this context excludes it.
  bool is_cut_off() const noexcept {
    for (const FrameView* view = this; view != nullptr; view = view->outer) {
      if (view->cutoff != nullptr && view->cutoff->excludes(view->path.back())) return true;
    }
    return false;
  }

  Context context() const { return Context(std::vector(path.begin(), path.end())); }

  Slot* slots = nullptr;
  Levels levels = nullptr;
  Path path{};
  const FrameView* outer = nullptr;
  const Cutoff* cutoff = nullptr;
  StopState* stop = nullptr;
  Recursion* recursion = nullptr;    // that of the innermost call around this context, or of the run
  std::uint32_t level = main_level;  // the position of `slots` in `levels`
  std::uint32_t attempt = 1;         // the current attempt of the innermost retried node around this context
  bool retained = false;             // whether State can show the frame
};

}  // namespace cellflow::detail
