#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <vector>

#include "runtime/graph/frame_view.hpp"
#include "runtime/graph/plan_data.hpp"
#include "runtime/nodes/active_run.hpp"
#include "state/cells/state_core.hpp"

namespace cellflow::detail {

// Provides the FrameView for one iteration of a loop after another. It reuses one frame, unless the run keeps them all.
//
// Threads: one at a time. The nodes of the current iteration share its frame as Slot allows.
class Iteration {
 public:
  // A stream iterates over its items a part at a time. Any other loop gives an empty Part.
  struct Part {
    const Value* list = nullptr;  // is used instead of the loop's own list
    std::uint64_t first = 0;      // how many items came before this part
  };

  Iteration(const ActiveRun& run, const Compound& loop, const FrameView& outer, const Cutoff* cutoff = nullptr);

  const FrameView& view() const noexcept { return view_; }

  // Must be called before the first iteration of each execution of the loop, since the outer context is then a new one.
  void attach(const Part& part) noexcept;

  // Starts an iteration, by publishing the items at `index`. If it throws, leave_after_failure() must be called.
  [[gnu::always_inline]] void enter(std::uint64_t index) {
    path_.back() = first_ + index;
    if (view_.retained) [[unlikely]]
      use_kept_frame();
    for (std::size_t i = 0; i < items_.size(); ++i) {
      Item& item = items_[i];
      if (item.words.first != nullptr) {
        std::uint64_t bits = 0;
        std::memcpy(&bits, item.words.first + (index * sizeof bits), sizeof bits);
        view_.slots[i].publish(ValueAccess::of_bits(item.words.tag, bits));
      } else {
        view_.slots[i].publish(item.read(*item.list, index, std::move(item.last)));
      }
    }
  }

  // A loop that has no list to read calls this instead of attach() and enter().
  void enter_with(std::uint64_t index, Value item);

  // Ends an iteration. It releases the iteration's values, so that a copy made before is the last reference. Inline
  // values stay, and are written over: the next iteration reads no slot before it has published it.
  void leave() noexcept {
    for (const std::uint32_t slot : shared_slots_) {
      if (slot < items_.size()) items_[slot].last = own_slots_[slot].take();
      own_slots_[slot].clear();
    }
  }

  // After a failure every slot is cleared, since any of them can hold the Failure.
  void leave_after_failure() noexcept {
    leave();
    for (Slot& slot : own_slots_) slot.clear();
  }

  // Must be called after the last iteration of an execution, since a borrowed item would keep its list alive.
  void detach() noexcept;

 private:
  struct Item {
    const Value* list = nullptr;
    decltype(ListReader::item) read = nullptr;
    Words words;
    Value last;  // the previous item, whose storage `read` may reuse
  };

  void follow_outer_view() noexcept;
  void use_kept_frame();

  StateCore& state_;
  const Compound& loop_;
  const FrameView& outer_;
  const bool needs_digests_;
  std::optional<Frame> own_frame_;
  std::span<Slot> own_slots_;  // this and the next are empty if the run keeps its frames
  std::span<const std::uint32_t> shared_slots_;
  std::vector<Slot*> levels_;
  std::vector<std::uint64_t> padded_path_;  // every iteration writes the path, so it has a cache line to itself
  std::span<std::uint64_t> path_;
  std::vector<Item> items_;
  std::uint64_t first_ = 0;
  FrameView view_;
};

}  // namespace cellflow::detail
