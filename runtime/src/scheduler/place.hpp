#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "graph/plan_data.hpp"
#include "state_core.hpp"

namespace cellflow::detail {

class Run;

// A context as the scheduler sees it: its own slots, the frames around it, and its path.
struct Place {
  Slot* slots = nullptr;
  Levels levels = nullptr;
  Path path{};
  bool retained = false;  // whether State can show the frame
};

// The Place of one iteration after another. It reuses one frame, unless the run keeps them all.
//
// Threads: one at a time; the nodes of the current iteration share its frame as Slot allows.
class Iteration {
 public:
  Iteration(Run& run, const Compound& loop, const Place& outer);

  const Place& place() const noexcept { return place_; }

  // Before the first iteration of each execution of the loop, when the outer place is at a new context.
  void attach() noexcept;

  // Publishes the items at `index`. If it throws, leave_after_failure() must be called.
  void enter(std::uint64_t index) {
    path_.back() = index;
    if (place_.retained) [[unlikely]]
      use_kept_frame();
    for (std::size_t i = 0; i < items_.size(); ++i) {
      const ListSource& source = loop_.lists[i];
      place_.slots[i].publish(source.reader->item(source.list.in(place_.levels), index, std::move(items_[i])));
    }
  }

  // Lets go of the iteration's values, so that a copy made before is the last reference.
  // Inline values are just written over: the next iteration reads no slot before it has published it.
  void leave() noexcept {
    for (const std::uint32_t slot : shared_slots_) {
      if (slot < items_.size()) items_[slot] = own_slots_[slot].take();
      own_slots_[slot].clear();
    }
  }

  // Any slot can hold a Failure.
  void leave_after_failure() noexcept {
    leave();
    for (Slot& slot : own_slots_) slot.clear();
  }

  // After the last iteration of an execution: a borrowed item keeps its list alive.
  void detach() noexcept;

 private:
  void use_kept_frame();

  Run& run_;
  const Compound& loop_;
  const Place& outer_;
  std::optional<Frame> own_frame_;
  std::span<Slot> own_slots_;  // empty if the run keeps its frames, as is the next
  std::span<const std::uint32_t> shared_slots_;
  std::vector<Slot*> levels_;
  std::vector<std::uint64_t> padded_path_;  // every iteration writes it, so it shares no cache line
  std::span<std::uint64_t> path_;
  std::vector<Value> items_;  // the last ones, for ListReader::item() to reuse
  Place place_;
};

}  // namespace cellflow::detail
