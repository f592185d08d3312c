#include "runtime/durable/held_session.hpp"

#include <cellflow/session.hpp>

#include "state/encoding/text.hpp"

namespace cellflow::detail {

HeldSession::HeldSession(DurableStore& vault, const std::string& id, Turns::Turn held)
    : vault_(vault), turn_(std::move(held)), log_(vault.store(), id) {
  std::optional<DurableStore::KnownSession> kept = vault.take_session(id);
  known_ = kept ? std::move(*kept) : DurableStore::KnownSession{log_.head()};
}

HeldSession::~HeldSession() {
  try {
    if (in_step_) vault_.keep_session(id(), std::move(known_));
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
  in_step_ = false;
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
  in_step_ = false;
  known_.head.paused_run = request_id;
  log_.put_head(changes, known_.head);
}

void HeldSession::take_back() {
  if (in_step_) return;
  known_ = DurableStore::KnownSession{log_.head()};
  in_step_ = true;
}

void HeldSession::commit(Changes changes) {
  vault_.store().commit(std::move(changes));
  committed();
}

}  // namespace cellflow::detail
