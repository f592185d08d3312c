#include <cellflow/session.hpp>

#include "runtime/durable/held_session.hpp"
#include "runtime/durable/pruning.hpp"
#include "state/encoding/text.hpp"

namespace cellflow {
namespace {

using Cause = SessionVersion::Cause;
using detail::HeldSession;
using detail::ManagerData;
using detail::SessionLog;

template <class State>
void commit_version(HeldSession& session, const State& state, Cause cause, std::string source,
                    std::vector<RuleFiring> firings = {}) {
  detail::Changes changes;
  session.add_version(changes, state, detail::new_version(cause, std::move(source), std::move(firings)));
  session.commit(std::move(changes));
}

}  // namespace

Session::Session(detail::Durability& durable, std::string id, const MemoryManager& manager)
    : durable_(&durable), id_(std::move(id)), manager_(manager) {
  if (id_.empty()) throw CheckpointError("a session needs an id");
}

std::uint64_t Session::version() const { return SessionLog(durable_->for_reading().store(), id_).head().version; }

Memory Session::memory() const {
  std::uint64_t latest = version();
  while (latest != 0) {
    try {
      return ManagerData::of(manager_)->load(memory_at(latest)).memory;
    } catch (const CheckpointError&) {
      // The version may have been replaced and pruned since it was the latest. Then the new one is tried.
      const std::uint64_t tried = latest;
      latest = version();
      if (latest == tried) throw;
    }
  }
  return manager_.initial();
}

std::optional<std::string> Session::paused_run() const {
  std::string request_id = SessionLog(durable_->for_reading().store(), id_).head().paused_run;
  return request_id.empty() ? std::nullopt : std::optional(std::move(request_id));
}

void Session::start(const Memory& memory) {
  MemoryUpdate loaded = ManagerData::of(manager_)->load(memory);
  HeldSession session(durable_->for_writing(), id_);
  session.refuse_if_started();
  commit_version(session, loaded.memory, Cause::start, "", std::move(loaded.firings));
}

MemoryUpdate Session::update_with(std::string_view skill, const Value& output) {
  const ManagerData& manager = *ManagerData::of(manager_);
  HeldSession session(durable_->for_writing(), id_);
  session.refuse_if_paused();
  const MemoryUpdate loaded = manager.load(session.memory(manager));
  MemoryUpdate updated = manager.update(loaded.memory, skill, output);
  updated.firings.insert(updated.firings.begin(), loaded.firings.begin(), loaded.firings.end());
  commit_version(session, updated.memory, Cause::update, std::string(skill), updated.firings);
  return updated;
}

std::vector<SessionVersion> Session::history(std::uint64_t first, std::size_t limit) const {
  return SessionLog(durable_->for_reading().store(), id_).history(first, limit);
}

Memory Session::memory_at(std::uint64_t version) const {
  return ManagerData::of(manager_)->restore(SessionLog(durable_->for_reading().store(), id_).fields_at(version));
}

Memory Session::memory_at(Time time) const {
  const std::optional<std::uint64_t> found = SessionLog(durable_->for_reading().store(), id_).version_at(time);
  if (!found) throw CheckpointError("the session " + detail::in_quotes(id_) + " has no version as old as that time");
  return memory_at(*found);
}

MemoryUpdate Session::rollback(std::uint64_t version, const RollbackOptions& options) {
  const ManagerData& manager = *ManagerData::of(manager_);
  HeldSession session(durable_->for_writing(), id_);
  session.refuse_if_paused();
  const Memory target = memory_at(version);
  try {
    const auto how = options.override_rules ? ManagerData::Enforce::override_all : ManagerData::Enforce::reject_all;
    MemoryUpdate restored = manager.enforce(session.memory(manager), target, how);
    commit_version(session, restored.memory, Cause::rollback, std::to_string(version), restored.firings);
    return restored;
  } catch (const RuleViolation& violation) {
    if (options.override_rules) throw;
    throw RuleViolation(std::string(violation.what()) + "; set override_rules to roll back all the same",
                        violation.firing());
  }
}

Session Session::fork(std::string new_id, std::uint64_t version) const {
  Session forked(*durable_, std::move(new_id), manager_);
  const Map fields = SessionLog(durable_->for_reading().store(), id_).fields_at(version);
  HeldSession session(durable_->for_writing(), forked.id_);
  session.refuse_if_started();
  commit_version(session, fields, Cause::fork, id_ + '@' + std::to_string(version));
  return forked;
}

void Session::prune(std::uint64_t keep) {
  const std::uint64_t latest = version();
  keep = std::max<std::uint64_t>(keep, 1);
  if (latest > keep) detail::prune_session(durable_->for_writing(), id_, latest - keep + 1);
}

}  // namespace cellflow
