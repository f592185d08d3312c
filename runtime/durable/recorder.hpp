#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string_view>
#include <unordered_map>

#include "runtime/nodes/iteration.hpp"
#include "state/containers/push_list.hpp"
#include "trace/checkpoints/run_log.hpp"

namespace cellflow::detail {

class Task;
class DurableStore;
struct SpanNotes;

// A durable run's log while its nodes run. A resumed run walks the whole plan again, and a node that has an entry
// gives what it gave then, without being called.
//
// An entry normally stays true, since its inputs come from earlier entries. The exception is what follows a collected
// failure, which a resume tries again. So once a failure has been collected, entries carry a digest of their node's
// inputs, and count only while that still matches. So do those inside a node that is retried.
//
// Threads: any number, once the run has started.
class Recorder {
 public:
  Recorder(DurableStore& vault, const PlanData& plan, const std::string& request_id, Entries saved);

  // Before the run starts. Returns the entry, which the caller must write under the number next_sequence() had.
  std::string_view add_answer(const WaitingNode& waiting, const Value& answer);
  std::uint64_t next_sequence() const noexcept { return tail_.next_sequence; }

  // Publishes the node's saved outputs, if it has any.
  bool restore(Run& run, std::uint32_t node, const FrameView& place) const;

  // Comes before the outputs are published, so that the entry has its number before any successor can have one.
  void record(std::uint32_t node, const FrameView& place, std::span<const Value> outputs, const SpanNotes* notes);

  void note_pause(std::uint32_t node, const FrameView& place);
  std::vector<WaitingNode> pauses() const;

  // Relaxed, both: the nodes that follow the collecting map are ordered after this by its join.
  void note_collected_failure() noexcept { collected_.store(true, std::memory_order_relaxed); }
  bool collected_failures() const noexcept { return collected_.load(std::memory_order_relaxed); }

 private:
  const Memory& memory_before(const PlanNode& update, const FrameView& place) const noexcept;

  CheckpointStore& store_;
  const PlanData& plan_;
  const Entries saved_;
  std::deque<std::string> answers_;
  std::unordered_map<std::string_view, std::string_view> latest_;  // entries by key
  Atomic<bool> collected_{false};
  PushList<WaitingNode> pauses_;
  alignas(cache_line) CheckpointStore::Tail tail_;
};

// What a node's idempotency key needs beyond its name and context, if anything.
std::optional<std::uint64_t> key_digest(const Run& run, std::uint32_t node, const FrameView& place);

// A variable's value as a checkpoint may hold it. Throws TypeError if it could not be restored as what it is.
const Value& savable(const Value& value, const VariableType& type);

}  // namespace cellflow::detail
