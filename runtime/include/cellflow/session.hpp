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
class Durability;
}

// Thrown when a paused run holds the session. Resume that run, or discard it.
class SessionHeld : public CheckpointError {
 public:
  using CheckpointError::CheckpointError;
};

struct RollbackOptions {
  // Lets the rollback undo what a rule protects. Each such rule is recorded as overridden.
  bool override_rules = false;
};

// The memory that carries over from one run to the next, with all its versions. A Session is a handle that
// Runtime::session() returns, and it is valid while that Runtime lives.
//
// Changes to a session take turns. Each change is checked by the rules, and its call returns once it is committed.
// While a paused run holds the session, a change throws SessionHeld. Reading never waits for a turn.
//
// Threads: any number may call anything at once.
class Session {
 public:
  const std::string& id() const noexcept { return id_; }

  // Returns the number of the latest version, or 0 if there is none yet.
  std::uint64_t version() const;

  // Returns the latest version, checked by the rules. Before the first version, it returns the manager's initial
  // memory.
  Memory memory() const;

  // Returns the request id of the paused run that holds the session, if there is one.
  std::optional<std::string> paused_run() const;

  // Makes `memory` version 1, which is how fields such as `core` are set. Throws CheckpointError if the session already
  // has a version.
  void start(const Memory& memory);

  template <class Output>
  MemoryUpdate update(std::string_view skill, Output&& output) {
    return update_with(skill, Value::of(std::forward<Output>(output)));
  }

  // Returns up to `limit` versions, oldest first, starting at the version `first`.
  std::vector<SessionVersion> history(std::uint64_t first = 0, std::size_t limit = SIZE_MAX) const;

  // Both overloads throw CheckpointError if the version was pruned or never existed.
  Memory memory_at(std::uint64_t version) const;
  Memory memory_at(Time time) const;

  // Appends a version with the memory of an earlier one. Throws RuleViolation if that undoes what a rule protects.
  MemoryUpdate rollback(std::uint64_t version, const RollbackOptions& options = {});

  // Makes a new, independent session that starts from this session's `version`.
  Session fork(std::string new_id, std::uint64_t version) const;

  // Deletes all but the last `keep` versions, and always keeps at least one. It also deletes the durable runs that
  // started from a deleted version. A run that can still be resumed is kept, and so are all versions since its start.
  void prune(std::uint64_t keep);

 private:
  friend class Runtime;

  Session(detail::Durability& durable, std::string id, const MemoryManager& manager);

  MemoryUpdate update_with(std::string_view skill, const Value& output);

  detail::Durability* durable_;
  std::string id_;
  MemoryManager manager_;
};

}  // namespace cellflow
