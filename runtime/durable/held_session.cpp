#include "runtime/durable/held_session.hpp"

#include <cellflow/session.hpp>

#include "state/encoding/text.hpp"
#include "trace/checkpoints/deltas.hpp"
#include "trace/checkpoints/timer_rows.hpp"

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
  if (known_.memory && MemoryAccess::data(*known_.memory).layout == manager.layout) return *known_.memory;
  known_.is_memory_stored = false;
  return known_.memory.emplace(manager.restore(fields()));
}

Map HeldSession::deltas_to(const Memory& memory) {
  if (known_.memory && known_.is_memory_stored &&
      MemoryAccess::data(*known_.memory).layout == MemoryAccess::data(memory).layout)
    return deltas_between(*known_.memory, memory);
  return deltas_between(fields(), MemoryAccess::fields(memory));
}

void HeldSession::add_version(Changes& changes, const Map& fields, SessionVersion version) {
  const Map deltas = deltas_between(this->fields(), fields);
  matches_store_ = false;
  log_.add_version(changes, known_.head, deltas, std::move(version));
  known_ = {std::move(known_.head)};
}

void HeldSession::add_version(Changes& changes, const Memory& memory, SessionVersion version) {
  const Map deltas = deltas_to(memory);
  matches_store_ = false;
  log_.add_version(changes, known_.head, deltas, std::move(version));
  known_ = {.head = std::move(known_.head), .memory = memory, .is_memory_stored = true};
}

void HeldSession::release(Changes& changes, const std::string& request_id) {
  if (head().paused_run != request_id) return;
  const std::optional<SessionLog::InLine> next = log_.first_in_line();
  set_paused_run(changes, next ? next->request_id : "");
  if (!next) return;
  log_.leave_line(changes, next->place);
  TimerRow{.plan = next->plan, .time = Time(), .request_id = next->request_id}.put(changes);
  has_handed_over_ = true;
}

void HeldSession::committed() noexcept {
  matches_store_ = true;
  if (has_handed_over_) durable_.owner().note_hand_over();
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
