#include "runtime/durable/turns.hpp"

#include <cellflow/error.hpp>

#include "runtime/threads/async_wait.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {

std::shared_ptr<AsyncSemaphore> Turns::semaphore(const std::string& id) {
  // A semaphore that removes its own entry when its last user lets go of it.
  struct Registered {
    Registered(Turns& owner, std::string name) noexcept : turns(owner), id(std::move(name)) {}
    ~Registered() {
      const std::lock_guard lock(turns.mutex_);
      // Somebody may have found this semaphore expired, and put a new one in its entry.
      const auto entry = turns.semaphores_.find(id);
      if (entry != turns.semaphores_.end() && entry->second.expired()) turns.semaphores_.erase(entry);
    }

    Turns& turns;
    std::string id;
    AsyncSemaphore semaphore{1};
  };

  const std::lock_guard lock(mutex_);
  std::weak_ptr<AsyncSemaphore>& known = semaphores_[id];
  std::shared_ptr<AsyncSemaphore> semaphore = known.lock();
  if (semaphore) return semaphore;
  const auto registered = std::make_shared<Registered>(*this, id);
  semaphore = std::shared_ptr<AsyncSemaphore>(registered, &registered->semaphore);
  known = semaphore;
  return semaphore;
}

void Turns::check_may_wait(const Turn& turn, const std::string& id, const HeldPermits& waiter) const {
  if (!waiter.has(turn.permit().semaphore().get())) return;
  throw CheckpointError(std::string("the ") + what_ + ' ' + in_quotes(id) +
                        " is held by the run or update that this call comes from, so the call would wait for ever");
}

Turns::Turn Turns::take(const std::string& id) {
  Turn turn = join(id);
  const HeldPermits permits = ThreadScope::held_permits();
  if (!turn.permit().held()) {
    check_may_wait(turn, id, permits);
    block_until_held(turn.permit());
  }
  turn.on_this_thread_ = std::make_unique<Turn::OnThisThread>(permits.with(turn.permit().semaphore()));
  return turn;
}

std::optional<Turns::Turn> Turns::try_take(const std::string& id) {
  Turn turn(std::make_unique<Permit>(semaphore(id), nullptr, 0));
  return turn.permit().held() ? std::optional(std::move(turn)) : std::nullopt;
}

}  // namespace cellflow::detail
