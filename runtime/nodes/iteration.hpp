#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <vector>

#include "runtime/graph/plan_data.hpp"
#include "state/cells/state_core.hpp"

namespace cellflow::detail {

class StopState;
class Run;

// A parallel loop, as its iterations see it.
class Cutoff {
 public:
  // Whether a lower index has failed, so that nothing that this one does can matter. Any thread may ask.
  virtual bool excludes(std::uint64_t index) const noexcept = 0;

 protected:
  ~Cutoff() = default;
};

// A context as the scheduler sees it: its own slots, the frames around it, and its path.
struct FrameView {
  // Whether a loop around it excludes it.
  bool is_moot() const noexcept {
    return outer != nullptr && ((cutoff != nullptr && cutoff->excludes(path.back())) || outer->is_moot());
  }

  Slot* slots = nullptr;
  Levels levels = nullptr;
  Path path{};
  const FrameView* outer = nullptr;
  const Cutoff* cutoff = nullptr;
  StopState* halt = nullptr;
  std::uint32_t attempt = 1;  // of the innermost node around it that is retried
  bool retained = false;      // whether State can show the frame
};

inline Context to_context(Path path) { return Context(std::vector(path.begin(), path.end())); }

// The FrameView of one iteration after another. It reuses one frame, unless the run keeps them all.
//
// Threads: one at a time; the nodes of the current iteration share its frame as Slot allows.
class Iteration {
 public:
  // For a stream: a list in place of the loop's own, how many items came before it, and perhaps each one's index.
  struct Part {
    const Value* list = nullptr;
    std::uint64_t first = 0;
    const std::uint64_t* indices = nullptr;
  };

  Iteration(Run& run, const Compound& loop, const FrameView& outer, const Cutoff* cutoff = nullptr);

  const FrameView& place() const noexcept { return place_; }

  // Before the first iteration of each execution of the loop, when the outer place is at a new context.
  void attach(const Part& part) noexcept;

  // Publishes the items at `index`. If it throws, leave_after_failure() must be called.
  [[gnu::always_inline]] void enter(std::uint64_t index) {
    path_.back() = indices_ == nullptr ? first_ + index : indices_[index];
    if (place_.retained) [[unlikely]]
      use_kept_frame();
    for (std::size_t i = 0; i < items_.size(); ++i) {
      Item& item = items_[i];
      if (item.words.first != nullptr) {
        std::uint64_t bits = 0;
        std::memcpy(&bits, item.words.first + (index * sizeof bits), sizeof bits);
        place_.slots[i].publish(ValueAccess::of_bits(item.words.tag, bits));
      } else {
        place_.slots[i].publish(item.read(*item.list, index, std::move(item.last)));
      }
    }
  }

  // Lets go of the iteration's values, so that a copy made before is the last reference.
  // Inline values are just written over: the next iteration reads no slot before it has published it.
  void leave() noexcept {
    for (const std::uint32_t slot : shared_slots_) {
      if (slot < items_.size()) items_[slot].last = own_slots_[slot].take();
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
  struct Item {
    const Value* list = nullptr;
    decltype(ListReader::item) read = nullptr;
    Words words;
    Value last;  // for `read` to reuse
  };

  void use_kept_frame();

  Run& run_;
  const Compound& loop_;
  const FrameView& outer_;
  std::optional<Frame> own_frame_;
  std::span<Slot> own_slots_;  // empty if the run keeps its frames, as is the next
  std::span<const std::uint32_t> shared_slots_;
  std::vector<Slot*> levels_;
  std::vector<std::uint64_t> padded_path_;  // every iteration writes it, so it shares no cache line
  std::span<std::uint64_t> path_;
  std::vector<Item> items_;
  std::uint64_t first_ = 0;
  const std::uint64_t* indices_ = nullptr;
  FrameView place_;
};

}  // namespace cellflow::detail
