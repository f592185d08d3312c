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
// AsyncSemaphore of one place, for as long as anyone holds it or waits for it.
//
// Threads: any number. Every Turn and AsyncSemaphore is destroyed first.
class Turns {
 public:
  // A place in the line for one id.
  class Turn {
   public:
    Permit& pass() const noexcept { return *pass_; }

   private:
    friend class Turns;

    struct OnDuty {
      explicit OnDuty(HeldPermits held) noexcept : holdings(std::move(held)) {}

      HeldPermits holdings;
      ThreadScope duty{{.holdings = &holdings}};
    };

    explicit Turn(std::unique_ptr<Permit> pass) noexcept : pass_(std::move(pass)) {}

    std::unique_ptr<Permit> pass_;
    std::unique_ptr<OnDuty> on_duty_;
  };

  // `what` is "session" or "run".
  explicit Turns(const char* what) noexcept : what_(what) {}

  std::shared_ptr<AsyncSemaphore> gate(const std::string& id);

  // It may not be held yet.
  Turn join(const std::string& id) { return Turn(std::make_unique<Permit>(gate(id))); }

  // Throws CheckpointError, rather than waiting for ever, if the waiter is a part of what holds the turn.
  void check_may_wait(const Turn& turn, const std::string& id, const HeldPermits& waiter) const;

  // Blocks, and checks as above. The Turn belongs to this thread, which ends its Turns in reverse order.
  Turn take(const std::string& id);

  std::optional<Turn> try_take(const std::string& id);

 private:
  const char* what_;
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<AsyncSemaphore>> gates_;
};

}  // namespace cellflow::detail
