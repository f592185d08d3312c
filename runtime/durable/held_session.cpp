#include "runtime/durable/held_session.hpp"

#include <cellflow/session.hpp>

#include "state/encoding/text.hpp"

namespace cellflow::detail {

SessionVersion new_version(SessionVersion::Cause cause, std::string source, std::vector<RuleFiring> firings) {
  SessionVersion version{};
  version.cause = cause;
  version.source = std::move(source);
  version.firings = std::move(firings);
  return version;
}

HeldSession::HeldSession(DurableStore& durable, const std::string& id, Turns::Turn held)
    : durable_(durable), turn_(std::move(held)), log_(durable.store(), id) {
  std::optional<DurableStore::KnownSession> kept = durable.take_session(id);
  known_ = kept ? std::move(*kept) : DurableStore::KnownSession{log_.head()};
}

HeldSession::~HeldSession() {
  try {
    if (matches_store_) durable_.keep_session(id(), std::move(known_));
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next holder reads the store
  }
}

void HeldSession::refuse_if_paused(const std::string& request_id) const {
  if (head().paused_run.empty() || head().paused_run == request_id) return;
  throw SessionHeld("the session " + in_quotes(id()) + " is held by the paused run " + in_quotes(head().paused_run) +
                    "; resume that run, or discard it");
}

void HeldSession::refuse_if_started() const {
  refuse_if_paused();
  if (head().version != 0) throw CheckpointError("the session " + in_quotes(id()) + " exists already; choose a new id");
}

const Map& HeldSession::fields() {
  if (!known_.fields) known_.fields = head().version == 0 ? Map() : log_.fields_at(head().version);
  return *known_.fields;
}

Memory HeldSession::memory(const ManagerData& manager) {
  if (!known_.memory || MemoryAccess::data(*known_.memory).layout != manager.layout)
    known_.memory = manager.restore(fields());
  return *known_.memory;
}

void HeldSession::add_version(Changes& changes, const Map& fields, SessionVersion version) {
  Map stored = this->fields();
  matches_store_ = false;
  log_.add_version(changes, known_.head, stored, fields, std::move(version));
  for (const auto& [name, value] : fields) stored.set(name, value);  // fields of another schema stay
  known_.fields = std::move(stored);
  known_.memory.reset();
}

void HeldSession::add_version(Changes& changes, const Memory& memory, SessionVersion version) {
  add_version(changes, MemoryAccess::fields(memory), std::move(version));
  known_.memory = memory;
}

void HeldSession::set_paused_run(Changes& changes, const std::string& request_id) {
  if (head().paused_run == request_id) return;
  matches_store_ = false;
  known_.head.paused_run = request_id;
  log_.put_head(changes, known_.head);
}

void HeldSession::forget_uncommitted() {
  if (matches_store_) return;
  known_ = DurableStore::KnownSession{log_.head()};
  matches_store_ = true;
}

void HeldSession::commit(Changes changes) {
  durable_.store().commit(std::move(changes));
  committed();
}

}  // namespace cellflow::detail
