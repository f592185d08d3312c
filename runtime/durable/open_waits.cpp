#include "runtime/durable/open_waits.hpp"

#include <algorithm>

#include "runtime/durable/plan_identity.hpp"
#include "runtime/durable/savable.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {

OpenWaits::OpenWaits(CheckpointStore& store, CheckpointStore::Tail& tail, const PlanData& plan,
                     std::vector<WaitingNode> earlier)
    : store_(store), tail_(tail), plan_(plan), log_(store, tail.name), request_id_(tail.name) {
  for (WaitingNode& node : earlier) {
    Place place(node.pause.node, node.pause.context);
    waits_.emplace(std::move(place), Wait{std::move(node)});
  }
}

void OpenWaits::answer_while_locked(std::span<const Answer> answers) {
  struct Checked {
    Wait* wait;
    Value value;
    std::string entry;
  };
  std::vector<Checked> checked;
  std::set<const Wait*> seen;
  for (const Answer& answer : answers) {
    const std::string where = answer.node + " at " + answer.context.to_string();
    const auto found = waits_.find({answer.node, answer.context});
    Wait* const wait = found != waits_.end() ? &found->second : nullptr;
    if (wait == nullptr || wait->node.is_sleep || wait->answer || wait->is_time_up || !seen.insert(wait).second) {
      throw CheckpointError("the run " + in_quotes(request_id_) + " is not waiting for an answer to " + where +
                            "; saved_run() lists its pauses");
    }
    const VariableType& type = *plan_.outputs_of(plan_.nodes.at(wait->node.node))[0].type;
    try {
      Value typed = type.restore(wait->node.checked_answer(answer.value));
      std::string entry =
          make_entry(wait->node.node, answer.context.path(), {&savable(typed, type), 1}, {wait->node.digest});
      checked.push_back({wait, std::move(typed), std::move(entry)});
    } catch (const Error& error) {
      throw InputError("the answer to " + where + ": " + error.what());
    }
  }
  for (Checked& answer : checked) {
    Changes changes;
    log_.put_answered_wait(changes, answer.wait->node);
    store_.append(tail_, answer.entry);
    store_.write(std::move(changes));
    answer.wait->answer = std::move(answer.value);
    answer.wait->needs_commit = has_started_;
    wake(*answer.wait);
  }
}

void OpenWaits::answer(std::span<const Answer> answers) {
  const std::lock_guard lock(mutex_);
  answer_while_locked(answers);
}

bool OpenWaits::try_answer(std::span<const Answer> answers, const std::string& plan) noexcept {
  try {
    const std::lock_guard lock(mutex_);
    if (is_closed_ || PlanIdentity::of(plan_).name != plan) return false;
    answer_while_locked(answers);
    return true;
  } catch (...) {
    return false;
  }
}

void OpenWaits::start() noexcept {
  const std::lock_guard lock(mutex_);
  has_started_ = true;
}

bool OpenWaits::reach(WaitingNode node) {
  Place place(node.pause.node, node.pause.context);
  const std::lock_guard lock(mutex_);
  const auto known = waits_.find(place);
  if (known != waits_.end() && (!known->second.node.digest || known->second.node.digest == node.digest)) {
    // A time that has begun stays as it is, but the plan may have gained or lost a timeout.
    std::optional<Time>& end = known->second.node.pause.expires_at;
    if (end.has_value() != node.pause.expires_at.has_value()) end = node.pause.expires_at;
    known->second.is_reached = true;
    known->second.is_released = false;
    return false;
  }
  Changes changes;
  log_.put_open_wait(changes, node);
  store_.write(std::move(changes));
  waits_.insert_or_assign(std::move(place), Wait{.node = std::move(node), .is_reached = true});
  return true;
}

OpenWaits::Status OpenWaits::status(const Place& place) {
  const std::lock_guard lock(mutex_);
  Wait& wait = waits_.at(place);
  if (wait.answer) {
    wait.has_used_answer = true;
    return {.kind = Status::Kind::answered, .answer = *wait.answer, .needs_commit = wait.needs_commit};
  }
  const std::optional<Time>& end = wait.node.pause.expires_at;
  wait.is_time_up = end && *end <= Time::clock::now();
  if (wait.is_time_up) return {.kind = Status::Kind::time_is_up};
  return {.kind = wait.is_released ? Status::Kind::released : Status::Kind::open, .ends_at = end};
}

// The woken node is a flow again. Relaxed: the mutex orders this with the look in end_flow().
void OpenWaits::wake(Wait& wait) noexcept {
  if (wait.parked == nullptr) return;
  flows_.fetch_add(1, std::memory_order_relaxed);
  parked_.erase(&wait);
  std::exchange(wait.parked, nullptr)->wake();
}

bool OpenWaits::park(const Place& place, AsyncWait& async_wait) noexcept {
  std::unique_lock lock(mutex_);
  Wait& wait = waits_.find(place)->second;
  try {
    if (!wait.answer) parked_.insert(&wait);
  } catch (const std::bad_alloc&) {
    wait.is_released = true;
  }
  if (wait.answer || wait.is_released) {
    async_wait.wake();
    return false;
  }
  wait.parked = &async_wait;
  lock.unlock();
  end_flow();
  lock.lock();
  return wait.parked != nullptr;
}

void OpenWaits::unpark(const Place& place) noexcept {
  const std::lock_guard lock(mutex_);
  const auto found = waits_.find(place);
  if (found != waits_.end()) wake(found->second);
}

void OpenWaits::forget(const Place& place) noexcept {
  const std::lock_guard lock(mutex_);
  waits_.erase(place);
}

void OpenWaits::end_flow() noexcept {
  // Release and acquire: the flow that ends last then sees every node that has parked.
  if (flows_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  const std::lock_guard lock(mutex_);
  if (flows_.load(std::memory_order_relaxed) != 0) return;  // Relaxed: see wake(). An answer has just come.
  while (!parked_.empty()) {
    Wait& wait = **parked_.begin();
    wait.is_released = true;
    wake(wait);
  }
}

// Once another flow has been the last to arrive, the run may end at any moment.
bool OpenWaits::join(JoinCounter& counter) noexcept {
  const std::shared_ptr<OpenWaits> self = weak_from_this().lock();
  if (counter.arrive()) return true;
  end_flow();
  return false;
}

void OpenWaits::close() noexcept {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
}

std::vector<WaitingNode> OpenWaits::still_waiting(bool with_unreached) const {
  std::vector<WaitingNode> nodes;
  const std::lock_guard lock(mutex_);
  for (const auto& [place, wait] : waits_) {
    if (!wait.answer && (wait.is_reached || with_unreached)) nodes.push_back(wait.node);
  }
  sort_by_place(nodes);
  return nodes;
}

bool OpenWaits::has_unused_answer() const noexcept {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(waits_, [](const auto& entry) {
    return entry.second.answer && entry.second.is_reached && !entry.second.has_used_answer;
  });
}

}  // namespace cellflow::detail
