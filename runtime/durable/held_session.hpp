#pragma once

#include <string>

#include "runtime/durable/durable_store.hpp"
#include "state/memory/memory_data.hpp"

namespace cellflow::detail {

// Describes a version for add_version(), which fills in its number, its time and its changed fields.
SessionVersion new_version(SessionVersion::Cause cause, std::string source, std::vector<RuleFiring> firings = {});

// A session, for as long as it is this caller's turn. Its changes are added to a list of Changes, which the caller
// then commits.
//
// Threads: one at a time.
class HeldSession {
 public:
  HeldSession(DurableStore& durable, const std::string& id)
      : HeldSession(durable, id, durable.owner().session_turns().take(id)) {}
  HeldSession(DurableStore& durable, const std::string& id, Turns::Turn held);
  HeldSession(const HeldSession&) = delete;
  HeldSession& operator=(const HeldSession&) = delete;
  ~HeldSession();

  const std::string& id() const noexcept { return log_.id(); }
  const SessionHead& head() const noexcept { return known_.head; }

  // Throws SessionHeld if a paused run holds the session, unless it is this one.
  void refuse_if_paused(const std::string& request_id = {}) const;

  // Throws CheckpointError unless the session is new.
  void refuse_if_started() const;

  // The latest version's fields with their types, and with the defaults of any that are missing. The rules are not
  // checked.
  Memory memory(const ManagerData& manager);

  // Returns the deltas that lead from the latest version, as it is stored, to `memory`.
  Map deltas_to(const Memory& memory);

  void add_version(Changes& changes, const Memory& memory, SessionVersion version);
  void add_version(Changes& changes, const Map& fields, SessionVersion version);
  void set_paused_run(Changes& changes, const std::string& request_id);

  // If this run holds the session, it hands it to the first run in line, and sets that run's timer.
  void release(Changes& changes, const std::string& request_id);

  const SessionLog& log() const noexcept { return log_; }

  // Notes that the added changes are now in the store. Without this call, the next holder reads the store again.
  void committed() noexcept;

  void commit(Changes changes);

  // Drops the added changes, which will never be written, and reads the session from the store again.
  void forget_uncommitted();

 private:
  const Map& fields();

  DurableStore& durable_;
  Turns::Turn turn_;
  SessionLog log_;
  DurableStore::KnownSession known_;
  bool matches_store_ = true;
  bool has_handed_over_ = false;
};

}  // namespace cellflow::detail
