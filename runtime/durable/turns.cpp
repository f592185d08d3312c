#include "runtime/durable/turns.hpp"

#include <cellflow/error.hpp>

#include "runtime/threads/async_wait.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {

std::shared_ptr<AsyncSemaphore> Turns::gate(const std::string& id) {
  struct Line {
    Line(Turns& owner, std::string name) noexcept : turns(owner), id(std::move(name)) {}
    ~Line() {
      const std::lock_guard lock(turns.mutex_);
      // Somebody may have found this AsyncSemaphore expired, and made the next.
      if (const auto entry = turns.gates_.find(id); entry != turns.gates_.end() && entry->second.expired())
        turns.gates_.erase(entry);
    }

    Turns& turns;
    std::string id;
    AsyncSemaphore gate{1};
  };

  const std::lock_guard lock(mutex_);
  std::weak_ptr<AsyncSemaphore>& known = gates_[id];
  std::shared_ptr<AsyncSemaphore> gate = known.lock();
  if (gate) return gate;
  const auto line = std::make_shared<Line>(*this, id);
  known = gate = std::shared_ptr<AsyncSemaphore>(line, &line->gate);
  return gate;
}

void Turns::check_may_wait(const Turn& turn, const std::string& id, const HeldPermits& waiter) const {
  if (!waiter.has(turn.pass().gate().get())) return;
  throw CheckpointError(std::string("the ") + what_ + ' ' + in_quotes(id) +
                        " is held by the run or update that this call comes from, so the call would wait for ever");
}

Turns::Turn Turns::take(const std::string& id) {
  Turn turn = join(id);
  const HeldPermits holdings = ThreadScope::holdings();
  if (!turn.pass().held()) {
    check_may_wait(turn, id, holdings);
    block_at(turn.pass());
  }
  turn.on_duty_ = std::make_unique<Turn::OnDuty>(holdings.with(turn.pass().gate()));
  return turn;
}

std::optional<Turns::Turn> Turns::try_take(const std::string& id) {
  Turn turn(std::make_unique<Permit>(gate(id), nullptr, 0));
  return turn.pass().held() ? std::optional(std::move(turn)) : std::nullopt;
}

}  // namespace cellflow::detail
