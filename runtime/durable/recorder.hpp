#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/durable/open_waits.hpp"
#include "runtime/durable/saved_entries.hpp"
#include "runtime/durable/session_firings.hpp"
#include "runtime/graph/frame_view.hpp"
#include "runtime/graph/plan_data.hpp"
#include "state/cells/labels.hpp"

namespace cellflow::detail {

// Writes and replays the log of a durable run while its nodes run. A resumed run walks the whole plan again, and a node
// that has an entry in the log gives what it gave then, without being called.
//
// An entry normally stays true, since the node's inputs come from earlier entries. The exception is what follows a
// collected failure, which a resume tries again. So once a failure has been collected, each entry carries a digest of
// its node's inputs, and counts only while that digest still matches. So do the entries inside a node that is retried.
//
// Threads: any number, once the run has started.
class Recorder {
 public:
  // `saved` is null for a new run. `firings` is null unless the run holds a session.
  Recorder(CheckpointStore& store, const PlanData& plan, const std::string& request_id, const RunRecord* saved,
           SessionFirings* firings);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() { waits_->close(); }

  CheckpointStore& store() const noexcept { return store_; }
  std::uint64_t saved_entries() const noexcept { return saved_.size(); }
  const std::shared_ptr<OpenWaits>& waits() const noexcept { return waits_; }

  // If the node has saved outputs, this publishes them, adds the node's saved tags to `labels`, and returns true.
  bool restore(std::uint32_t node, const FrameView& view, Labels& labels) const;

  // Appends the node's entry. It must be called before the outputs are published, so that the entry has its number
  // before any successor can have one. `firings` is null unless the node is an update of memory.
  void record(std::uint32_t node, const FrameView& view, std::span<const Value> outputs,
              const std::vector<std::string>& tags = {}, const Value& firings = {});

  // Describes a pause or a sleep that the run has reached, apart from its end.
  WaitingNode describe_wait(std::uint32_t node, const FrameView& view) const;

  // Relaxed, in both: the join of the collecting map orders the nodes that follow it after this store.
  void note_collected_failure() noexcept { collected_.store(true, std::memory_order_relaxed); }
  bool collected_failures() const noexcept { return collected_.load(std::memory_order_relaxed); }

 private:
  const Memory& memory_before(const PlanNode& update, const FrameView& view) const noexcept;
  Value replay_update(const PlanNode& update, const FrameView& view, const List& saved) const;

  CheckpointStore& store_;
  const PlanData& plan_;
  SessionFirings* const firings_;
  const SavedEntries saved_;
  std::shared_ptr<OpenWaits> waits_;
  Atomic<bool> collected_{false};
  alignas(cache_line) CheckpointStore::Tail tail_;
};

// Returns the digest of the node's inputs if its idempotency key needs one, because a retry or a resume could give the
// node other inputs in the same context.
std::optional<std::uint64_t> key_digest(const PlanData& plan, bool durable, std::uint32_t node, const FrameView& view);

}  // namespace cellflow::detail
