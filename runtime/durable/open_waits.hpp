#pragma once

#include <atomic>
#include <cellflow/options.hpp>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "runtime/graph/plan_data.hpp"
#include "runtime/threads/async_wait.hpp"
#include "runtime/threads/join_counter.hpp"
#include "trace/checkpoints/run_log.hpp"

namespace cellflow::detail {

// The pauses and sleeps of one attempt of a durable run, and the answers that come for them.
//
// A node that waits is *parked* for as long as the rest of the run has something to do, so that an answer or its time
// lets it go on at once. To know for how long that is, this class counts the run's *flows*: its parallel paths that
// have neither ended nor parked. When none is left, all parked nodes are *released*, and the run ends as paused.
//
// Threads:  any number.
// Progress: a mutex. Counting flows is lock-free.
// Lifetime: it can outlive its run, and then takes no answers.
class OpenWaits : public std::enable_shared_from_this<OpenWaits> {
 public:
  using Place = std::pair<std::string, Context>;  // a node's path, and its context

  struct Status {
    enum class Kind : std::uint8_t { open, released, answered, time_is_up };

    Kind kind;
    Value answer{};
    bool needs_commit = false;  // whether the answer has come during this attempt
    std::optional<Time> ends_at{};
  };

  // `earlier` are the nodes that were waiting when the attempt began. The other arguments must live until close().
  OpenWaits(CheckpointStore& store, CheckpointStore::Tail& tail, const PlanData& plan,
            std::vector<WaitingNode> earlier);

  // Saves the answers, and wakes their nodes. If one of them does not fit, it throws CheckpointError or InputError, and
  // saves none.
  void answer(std::span<const Answer> answers);

  // The same, but it returns false where answer() would throw, and unless the run is of the plan with this identity.
  bool try_answer(std::span<const Answer> answers, const std::string& plan) noexcept;

  // Says that all answers so far will be committed before the first node starts.
  void start() noexcept;

  // Notes that the run has reached a node. If that node was waiting before, its time is not counted afresh. Returns
  // whether the wait is new.
  bool reach(WaitingNode node);

  Status status(const Place& place);

  // Ends the calling flow, and arranges for `wait` to be woken once the status is no longer `open`, or by unpark().
  // Returns false if it has been woken already.
  bool park(const Place& place, AsyncWait& wait) noexcept;
  void unpark(const Place& place) noexcept;

  // Is called when a node whose time was up has ended.
  void forget(const Place& place) noexcept;

  // A fork calls add_flow(). Each of its paths then ends with join(), which returns what counter.arrive() does.
  // Relaxed: the calling flow keeps the count above zero.
  void add_flow() noexcept { flows_.fetch_add(1, std::memory_order_relaxed); }
  bool join(JoinCounter& counter) noexcept;

  void close() noexcept;

  // These two are called after close(). A run that was cut short may not have reached the nodes that were waiting
  // already, so `with_unreached` keeps those.
  std::vector<WaitingNode> still_waiting(bool with_unreached) const;
  bool has_unused_answer() const noexcept;

 private:
  struct Wait {
    WaitingNode node;
    std::optional<Value> answer{};
    AsyncWait* parked = nullptr;
    bool is_reached = false;
    bool is_released = false;
    bool is_time_up = false;
    bool has_used_answer = false;
    bool needs_commit = false;
  };

  // The caller of these two holds mutex_.
  void answer_while_locked(std::span<const Answer> answers);
  void wake(Wait& wait) noexcept;

  void end_flow() noexcept;

  CheckpointStore& store_;
  CheckpointStore::Tail& tail_;
  const PlanData& plan_;
  const RunLog log_;
  const std::string request_id_;

  mutable std::mutex mutex_;
  std::map<Place, Wait> waits_;
  std::set<Wait*> parked_;
  bool has_started_ = false;
  bool is_closed_ = false;
  std::atomic<std::size_t> flows_{1};
};

}  // namespace cellflow::detail
