#pragma once

#include <cellflow/state.hpp>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "state/cells/frame.hpp"
#include "state/cells/hazard.hpp"
#include "state/cells/labels.hpp"
#include "state/cells/schema_data.hpp"
#include "state/cells/span_log.hpp"
#include "state/containers/hash_trie.hpp"

namespace cellflow::detail {

using Path = std::span<const std::uint64_t>;

// The storage behind a State: the frame of `main`, and the frames of other contexts by scope and path. The
// scheduler works on these same frames. Those that it recycles are never entered here, so no keyed reader sees one.
//
// Threads:  any number, with the limits that Slot states.
// Progress: lock-free, apart from the allocator.
class StateCore {
 public:
  enum class Kind : std::uint8_t { standalone, run_recycling_frames, run_keeping_frames };

  StateCore(std::shared_ptr<const SchemaData> schema, Kind kind, std::string_view request_id,
            std::string_view session_id, std::string_view user_id);

  static State into_state(std::unique_ptr<StateCore> core) noexcept { return State(std::move(core)); }
  static StateCore& of(const State& state) noexcept { return *state.core_; }

  const SchemaData& schema() const noexcept { return *schema_; }
  const std::shared_ptr<const SchemaData>& shared_schema() const noexcept { return schema_; }
  Labels& labels() noexcept { return labels_; }
  const Frame& main_frame() const noexcept { return main_; }

  // Made on first use, and kept.
  const Frame& frame(std::uint32_t scope, Path path);

  // Set before the State is shared. Null means that nothing is traced.
  void set_log(std::unique_ptr<SpanLog> log) noexcept { log_ = std::move(log); }
  SpanLog& log() const;

  // Release: pairs with write(), so a keyed write that is let in follows every use that the run made of the slots.
  void end_run() noexcept { live_.store(false, std::memory_order_release); }

  Slot::Reading read(std::size_t variable, Path path);
  void write(std::size_t variable, Path path, Value value);

  // Writes only an absent slot, and returns what the slot then holds.
  Slot::Reading cache(std::size_t variable, Path path, Value value);

  std::vector<Context> contexts(std::size_t variable) const;

  // Whether the slots of `variable` went with recycled frames.
  bool recycles(std::size_t variable) const noexcept;

 private:
  struct FrameKey {
    std::uint32_t scope;
    Path path;

    std::uint64_t hash() const noexcept;
  };

  struct KeptFrame {
    KeptFrame(const FrameKey& key, std::size_t slots);
    bool matches(const FrameKey& key) const noexcept;

    std::uint32_t scope;
    std::vector<std::uint64_t> path;
    Frame frame;
  };

  Slot::Reading read_exactly(const SchemaData::Variable& variable, Path path);
  Slot& slot(std::size_t variable, Path path);

  std::shared_ptr<const SchemaData> schema_;
  Kind kind_;
  Atomic<bool> live_;
  HazardDomain hazards_;
  Frame main_;
  HashTrie<KeptFrame> frames_;
  Labels labels_;
  std::unique_ptr<SpanLog> log_;  // last, so that it can read the labels as it closes
};

}  // namespace cellflow::detail
