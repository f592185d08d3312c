#pragma once

#include <atomic>
#include <cellflow/options.hpp>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "runtime/durable/live_requests.hpp"
#include "runtime/durable/plan_records.hpp"
#include "runtime/durable/turns.hpp"
#include "runtime/threads/process_mark.hpp"
#include "trace/checkpoints/session_log.hpp"
#include "trace/store/checkpoint_store.hpp"

namespace cellflow::detail {

class Durability;
class TraceWriter;

// One store of rows, and what is known of its contents: its plans, and the sessions that were used last. Whoever starts
// on a DurableStore stays on it, so all of its writes fail once one has.
//
// Threads: any number.
class DurableStore {
 public:
  // A session as its last holder committed it.
  struct KnownSession {
    SessionHead head;
    std::optional<Map> fields{};     // empty until they have been read
    std::optional<Memory> memory{};  // the fields with their types, also made on first use
    bool is_memory_stored = false;   // whether the store has every field of `memory` just as it is
  };

  DurableStore(Durability& owner, CheckpointStore& store) noexcept : owner_(owner), store_(store) {}

  Durability& owner() const noexcept { return owner_; }
  CheckpointStore& store() const noexcept { return store_; }
  PlanRecords& plans() noexcept { return plans_; }

  // These two take a session out of the cache, and put it back. Only the holder of the session's turn calls them.
  std::optional<KnownSession> take_session(const std::string& id);
  void keep_session(const std::string& id, KnownSession session);

  void forget_sessions() noexcept;

 private:
  Durability& owner_;
  CheckpointStore& store_;
  std::mutex mutex_;
  std::unordered_map<std::string, KnownSession> sessions_;
  PlanRecords plans_{store_};
};

// What a Runtime keeps for durable runs and sessions: their store, the queues for their turns, and their live requests.
// When a database is opened again after a failure, it gets a new DurableStore.
//
// Threads: any number.
class Durability {
 public:
  // If `writer` is null, the rows are kept in memory. `on_hand_over` is called once a session's line has moved on.
  Durability(TraceWriter* writer, const RuntimeOptions& options, std::function<void()> on_hand_over);

  // Both return the newest store, or throw Error if the thread that writes the database is in a parent process. The
  // second first tries to open a database again that has failed.
  DurableStore& for_reading();
  DurableStore& for_writing();

  // Whether a node's checkpoint must be committed before its successors start.
  bool waits_for_commits() const noexcept { return waits_for_commits_; }
  std::uint32_t max_crashes() const noexcept { return max_crashes_; }
  Time made_at() const noexcept { return made_at_; }

  // A batch submits its runs again by itself, in their order. After this call, which must precede the first run, the
  // Runtime resumes nothing and does not reopen its database, and every stop counts as an interruption.
  void leave_resuming_to_caller() noexcept { is_resumed_by_caller_ = true; }
  bool is_resumed_by_caller() const noexcept { return is_resumed_by_caller_; }

  // A caller that needs several of these must take them in this order.
  Turns& run_turns() noexcept { return run_turns_; }
  Turns& session_turns() noexcept { return session_turns_; }
  const std::shared_ptr<AsyncSemaphore>& last_chances() const noexcept { return last_chances_; }

  LiveRequests& live_requests() noexcept { return live_requests_; }
  void note_hand_over() const noexcept { on_hand_over_(); }

 private:
  TraceWriter* const writer_;
  const std::unique_ptr<CheckpointStore> own_store_;
  const bool waits_for_commits_;
  const std::uint32_t max_crashes_;
  const Time made_at_ = Time::clock::now();
  const std::function<void()> on_hand_over_;
  bool is_resumed_by_caller_ = false;
  ProcessMark has_database_;
  Turns run_turns_{"run"};
  Turns session_turns_{"session"};
  const std::shared_ptr<AsyncSemaphore> last_chances_ = std::make_shared<AsyncSemaphore>(1);
  LiveRequests live_requests_;

  std::mutex mutex_;
  std::list<DurableStore> stores_;
  std::atomic<DurableStore*> newest_;
};

}  // namespace cellflow::detail
