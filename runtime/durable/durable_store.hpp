#pragma once

#include <cellflow/options.hpp>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "runtime/durable/plan_records.hpp"
#include "runtime/durable/turns.hpp"
#include "runtime/threads/process_mark.hpp"
#include "trace/checkpoints/session_log.hpp"
#include "trace/store/checkpoint_store.hpp"

namespace cellflow::detail {

// What a Runtime keeps for durable runs and sessions: the store of their rows, the queues for their turns, and a cache
// of the sessions that were used last.
//
// Threads: any number.
class DurableStore {
 public:
  // A session as its last holder committed it.
  struct KnownSession {
    SessionHead head;
    std::optional<Map> fields{};     // empty until they have been read
    std::optional<Memory> memory{};  // the fields with their types, also made on first use
  };

  // If `database` is null, the rows are kept in memory.
  DurableStore(CheckpointStore* database, const CheckpointOptions& options)
      : own_store_(database == nullptr ? make_memory_store() : nullptr),
        store_(database == nullptr ? *own_store_ : *database),
        waits_for_commits_(database != nullptr && options.commit == Commit::before_successors) {
    if (database != nullptr) has_database_.set();
  }

  // Returns this, or throws Error if the thread that writes the database is in a parent process.
  DurableStore& usable() {
    if (has_database_.is_inherited()) refuse_after_fork("use the database");
    return *this;
  }

  CheckpointStore& store() const noexcept { return store_; }

  // Whether a node's checkpoint must be committed before its successors start.
  bool waits_for_commits() const noexcept { return waits_for_commits_; }

  // A caller that needs both kinds of turn must take the run's turn first.
  Turns& run_turns() noexcept { return run_turns_; }
  Turns& session_turns() noexcept { return session_turns_; }

  // These two take a session out of the cache, and put it back. Only the holder of the session's turn calls them.
  std::optional<KnownSession> take_session(const std::string& id) {
    const std::lock_guard lock(mutex_);
    auto node = sessions_.extract(id);
    return node ? std::optional(std::move(node.mapped())) : std::nullopt;
  }

  void keep_session(const std::string& id, KnownSession session) {
    const std::lock_guard lock(mutex_);
    if (sessions_.size() >= sessions_kept) sessions_.erase(sessions_.begin());
    sessions_.insert_or_assign(id, std::move(session));
  }

  PlanRecords& plans() noexcept { return plans_; }

 private:
  static constexpr std::size_t sessions_kept = 256;

  const std::unique_ptr<CheckpointStore> own_store_;
  CheckpointStore& store_;
  const bool waits_for_commits_;
  ProcessMark has_database_;
  Turns run_turns_{"run"};
  Turns session_turns_{"session"};

  std::mutex mutex_;
  std::unordered_map<std::string, KnownSession> sessions_;

  PlanRecords plans_{store_};
};

}  // namespace cellflow::detail
