#pragma once

#include <atomic>
#include <cellflow/detail/atomic.hpp>
#include <cellflow/state.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "state/cells/frame.hpp"
#include "state/cells/hazard.hpp"
#include "state/cells/labels.hpp"
#include "state/cells/schema_data.hpp"
#include "state/cells/span_log.hpp"
#include "state/containers/hash_trie.hpp"

namespace cellflow::detail {

using Path = std::span<const std::uint64_t>;

// The storage behind a State: the frame of `main`, and the frames of other contexts, found by scope and path. The
// scheduler works directly on these frames. Frames that the scheduler recycles are never registered here, so a keyed
// reader cannot see them.
//
// Threads:  any number, with the limits that Slot states.
// Progress: lock-free, apart from the allocator.
class StateCore {
 public:
  enum class Kind : std::uint8_t { standalone, run_recycling_frames, run_keeping_frames };

  // Makes a StateCore and the frame of `main` in one allocation.
  static std::unique_ptr<StateCore> make(std::shared_ptr<const SchemaData> schema, Kind kind,
                                         std::string_view request_id, std::string_view session_id,
                                         std::string_view user_id);
  static void* operator new(std::size_t size) = delete;
  static void operator delete(void* memory) noexcept { ::operator delete(memory); }

  static State into_state(std::unique_ptr<StateCore> core) noexcept { return State(std::move(core)); }
  static StateCore& of(const State& state) noexcept { return *state.core_; }

  const SchemaData& schema() const { return schema_->whole(); }
  const std::shared_ptr<const SchemaData>& shared_schema() const noexcept { return schema_; }
  Labels& labels() noexcept { return labels_; }
  const Frame& main_frame() const noexcept { return main_; }

  // Returns the frame of a context. The frame is created on first use and is then kept.
  const Frame& frame(std::uint32_t scope, Path path);

  // Call set_log() before other threads can reach the State. A null log means that nothing is traced.
  void set_log(std::unique_ptr<SpanLog> log) noexcept { log_ = std::move(log); }
  SpanLog& log() const;

  // Allows keyed writes from now on. Release: pairs with the acquire in write(), so a keyed write happens after every
  // use that the run made of the slots.
  void end_run() noexcept { live_.store(false, std::memory_order_release); }

  Slot::Reading read(std::size_t variable, const Context& context);
  void write(std::size_t variable, const Context& context, Value value);

  // Writes `value` only if the slot is absent, and returns what the slot then holds.
  Slot::Reading cache(std::size_t variable, const Context& context, Value value);

  std::vector<Context> contexts(std::size_t variable) const;

  // Whether the slots of `variable` are in recycled frames, so that their values are not retained.
  bool recycles(std::size_t variable) const;

 private:
  struct FrameKey {
    std::uint32_t scope;
    Path path;
    std::string_view name{};

    bool is_main() const noexcept { return scope == 0 && path.empty() && name.empty(); }
    std::uint64_t hash() const noexcept;
  };

  struct KeptFrame {
    KeptFrame(const FrameKey& key, std::size_t slots);
    bool matches(const FrameKey& key) const noexcept;

    std::uint32_t scope;
    std::vector<std::uint64_t> path;
    std::string name;
    Frame frame;
  };

  StateCore(std::shared_ptr<const SchemaData> schema, Kind kind, std::string_view request_id,
            std::string_view session_id, std::string_view user_id);

  Slot::Reading read_exactly(const SchemaData::Variable& variable, const FrameKey& key);
  Slot& slot(std::size_t variable, const Context& context);
  bool recycles_frames_of(const SchemaData::Scope& scope) const noexcept;

  std::shared_ptr<const SchemaData> schema_;
  Kind kind_;
  Atomic<bool> live_;
  HazardDomain hazards_;
  Frame main_;
  HashTrie<KeptFrame> frames_;
  Labels labels_;
  std::unique_ptr<SpanLog> log_;  // declared last, so that its destructor can still read the labels
};

}  // namespace cellflow::detail
