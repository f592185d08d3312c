#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "runtime/threads/async_semaphore.hpp"
#include "runtime/threads/thread_scope.hpp"

namespace cellflow::detail {

// Lets callers use a session, or a durable run, one at a time and in the order of their arrival. Each id has a
// semaphore with one permit, for as long as anyone holds it or waits for it.
//
// Threads: any number. Every Turn and every semaphore must be destroyed before the Turns.
class Turns {
 public:
  // One caller's turn for one id. It is held, or is still waiting in the queue.
  class Turn {
   public:
    Permit& permit() const noexcept { return *permit_; }

   private:
    friend class Turns;

    // Notes in the thread's scopes that it holds the turn, so that a nested call is refused and does not wait for it.
    struct OnThisThread {
      explicit OnThisThread(HeldPermits held) noexcept : permits(std::move(held)) {}

      HeldPermits permits;
      ThreadScope scope{{.permits = &permits}};
    };

    explicit Turn(std::unique_ptr<Permit> permit) noexcept : permit_(std::move(permit)) {}

    std::unique_ptr<Permit> permit_;
    std::unique_ptr<OnThisThread> on_this_thread_;
  };

  // `what` is "session" or "run", for messages.
  explicit Turns(const char* what) noexcept : what_(what) {}

  std::shared_ptr<AsyncSemaphore> semaphore(const std::string& id);

  // Joins the queue without waiting, so the Turn may not be held yet.
  Turn join(const std::string& id) { return Turn(std::make_unique<Permit>(semaphore(id))); }

  // Throws CheckpointError if the waiter is a part of the work that holds the turn, since it would wait for ever.
  void check_may_wait(const Turn& turn, const std::string& id, const HeldPermits& waiter) const;

  // Blocks until the turn is held, after check_may_wait(). The Turn belongs to the calling thread, which must destroy
  // its Turns in reverse order.
  Turn take(const std::string& id);

  // Returns nothing if somebody else holds the turn.
  std::optional<Turn> try_take(const std::string& id);

 private:
  const char* what_;
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<AsyncSemaphore>> semaphores_;
};

}  // namespace cellflow::detail
