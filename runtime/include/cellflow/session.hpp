#pragma once

#include <cellflow/history.hpp>
#include <cellflow/memory_manager.hpp>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cellflow {

namespace detail {
class DurableStore;
}

// The session waits for a paused run. Resume that run, or discard it.
class SessionHeld : public CheckpointError {
 public:
  using CheckpointError::CheckpointError;
};

struct RollbackOptions {
  // Lets the rollback undo what a rule protects. Each such rule is recorded as overridden.
  bool override_rules = false;
};

// The memory that carries from one run to the next, with all its versions. Runtime::session() gives one; it is a
// handle, valid while that Runtime lives.
//
// A change waits for the session's turn, is checked by the rules, and returns once it is committed. While a paused run
// holds the session, it throws SessionHeld. Reading never waits for a turn.
//
// Threads: any number may call anything at once.
class Session {
 public:
  const std::string& id() const noexcept { return id_; }

  // The latest version's number, or 0 if there is none yet.
  std::uint64_t version() const;

  // The latest version, checked by the rules; before the first, the manager's initial memory.
  Memory memory() const;

  // The request id of the paused run that holds the session.
  std::optional<std::string> paused_run() const;

  // Makes version 1, with fields such as `core` set. Throws CheckpointError if the session has a version.
  void start(const Memory& memory);

  template <class Output>
  MemoryUpdate update(std::string_view skill, Output&& output) {
    return update_with(skill, Value::of(std::forward<Output>(output)));
  }

  // Oldest first, from the version `first` on.
  std::vector<SessionVersion> history(std::uint64_t first = 0, std::size_t limit = SIZE_MAX) const;

  // Both throw CheckpointError for what was pruned, or never was.
  Memory memory_at(std::uint64_t version) const;
  Memory memory_at(Time time) const;

  // Appends a version with the memory of an earlier one. Throws RuleViolation if that undoes what a rule protects.
  MemoryUpdate rollback(std::uint64_t version, const RollbackOptions& options = {});

  // A new, independent session that starts from this one's `version`.
  Session fork(std::string new_id, std::uint64_t version) const;

  // Deletes all but the last `keep` versions, at least one, and the durable runs that started from deleted ones. A
  // run that can still be resumed stays, with the versions from its start on.
  void prune(std::uint64_t keep);

 private:
  friend class Runtime;

  Session(detail::DurableStore& durable, std::string id, const MemoryManager& manager);

  MemoryUpdate update_with(std::string_view skill, const Value& output);

  detail::DurableStore* durable_;
  std::string id_;
  MemoryManager manager_;
};

}  // namespace cellflow
