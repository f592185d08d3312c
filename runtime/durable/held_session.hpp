#pragma once

#include <string>

#include "runtime/durable/durable_store.hpp"
#include "state/memory/memory_data.hpp"

namespace cellflow::detail {

// A session, for as long as it is this caller's turn. Changes are added to a batch, which the caller commits.
//
// Threads: one at a time.
class HeldSession {
 public:
  HeldSession(DurableStore& vault, const std::string& id) : HeldSession(vault, id, vault.session_turns().take(id)) {}
  HeldSession(DurableStore& vault, const std::string& id, Turns::Turn held);
  HeldSession(const HeldSession&) = delete;
  HeldSession& operator=(const HeldSession&) = delete;
  ~HeldSession();

  const std::string& id() const noexcept { return log_.id(); }
  const SessionHead& head() const noexcept { return known_.head; }

  // Throws SessionHeld if a paused run holds the session, unless it is this one.
  void refuse_if_paused(const std::string& request_id = {}) const;

  // Throws CheckpointError unless the session is new.
  void refuse_if_started() const;

  // The latest version's fields, as they are stored.
  const Map& fields();

  // The same with their types, and the defaults of any that are missing. The rules are not checked.
  Memory memory(const ManagerData& manager);

  void add_version(Changes& changes, const Memory& memory, SessionVersion version);
  void add_version(Changes& changes, const Map& fields, SessionVersion version);
  void set_paused_run(Changes& changes, const std::string& request_id);

  // What was added is now in the store. Without this, the next holder reads the store again.
  void committed() noexcept { in_step_ = true; }

  void commit(Changes changes);

  // What was added will never be written, so it reads the store again.
  void take_back();

 private:
  DurableStore& vault_;
  Turns::Turn turn_;
  SessionLog log_;
  DurableStore::KnownSession known_;
  bool in_step_ = true;
};

}  // namespace cellflow::detail
