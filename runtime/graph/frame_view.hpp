#pragma once

#include <cellflow/context.hpp>
#include <cellflow/detail/function.hpp>
#include <cstdint>
#include <vector>

#include "runtime/threads/stop_state.hpp"
#include "state/cells/state_core.hpp"

namespace cellflow::detail {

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
    if (outer == nullptr) return false;
    return (cutoff != nullptr && cutoff->excludes(path.back())) || outer->is_cut_off();
  }

  Context context() const { return Context(std::vector(path.begin(), path.end())); }

  Slot* slots = nullptr;
  Levels levels = nullptr;
  Path path{};
  const FrameView* outer = nullptr;
  const Cutoff* cutoff = nullptr;
  StopState* stop = nullptr;
  std::uint32_t attempt = 1;  // the current attempt of the innermost retried node around this context
  bool retained = false;      // whether State can show the frame
};

}  // namespace cellflow::detail
