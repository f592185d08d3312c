#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>

#include "runtime/threads/fair_queue.hpp"

namespace cellflow::detail {

class Permit;

// A counting semaphore whose waiters are called back, so that no thread has to block on it. There is one for each
// resource, one for the cap on runs in flight, and one for each session or durable run that is in use.
//
// Threads:  any number.
// Progress: a mutex.
class AsyncSemaphore {
 public:
  // While `most_holds` of these exist, only urgent Permits are granted. The semaphore must outlive it.
  class Hold {
   public:
    explicit Hold(AsyncSemaphore& semaphore) noexcept;
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold();

   private:
    AsyncSemaphore& semaphore_;
  };

  explicit AsyncSemaphore(std::size_t permits, std::size_t most_holds = SIZE_MAX) noexcept
      : most_holds_(most_holds), free_(permits) {}

  // The number of Permits in the queue. Relaxed: the count is only shown, and publishes nothing.
  std::size_t waiting() const noexcept { return waiting_.load(std::memory_order_relaxed); }

 private:
  friend class Permit;

  // The caller of these two holds mutex_.
  bool can_grant(bool is_urgent) const noexcept { return free_ != 0 && (is_urgent || holds_ < most_holds_); }
  void grant_to_queue() noexcept;

  const std::size_t most_holds_;
  std::mutex mutex_;
  std::size_t free_;
  std::size_t holds_ = 0;
  FairQueue<Permit*> queue_;
  std::atomic<std::size_t> waiting_{0};
};

// A request for one permit of an AsyncSemaphore. It is held, or waits in the queue, until it is destroyed.
//
// Threads: any number may call it, but not while it is destroyed.
class Permit {
 public:
  // Different owners take turns in the queue. If `longest_queue` Permits are waiting already, this one is refused: it
  // is neither held nor queued. An urgent Permit goes ahead of the others.
  explicit Permit(std::shared_ptr<AsyncSemaphore> semaphore, const void* owner = nullptr,
                  std::size_t longest_queue = SIZE_MAX, bool is_urgent = false);
  Permit(const Permit&) = delete;
  Permit& operator=(const Permit&) = delete;
  ~Permit();

  const std::shared_ptr<AsyncSemaphore>& semaphore() const noexcept { return semaphore_; }

  // Acquire: pairs with the release in set(), so a holder sees all that the permit's previous holder did.
  bool held() const noexcept { return state_.load(std::memory_order_acquire) == State::held; }

  // Relaxed: only the constructor's thread asks, and it reads its own write.
  bool refused() const noexcept { return state_.load(std::memory_order_relaxed) == State::out; }

  // Returns false if the Permit is not in the queue. Otherwise `granted` is called, under the semaphore's mutex, as
  // soon as the Permit is held, unless withdraw() returns true first.
  bool when_granted(std::function<void()> granted) noexcept;

  // Takes the Permit out of the queue, and returns whether it was still there.
  bool withdraw() noexcept;

 private:
  friend class AsyncSemaphore;

  enum class State : std::uint8_t { out, queued, held };

  // The caller of these two holds the semaphore's mutex.
  bool is_queued() const noexcept;
  void set(State state) noexcept;

  std::shared_ptr<AsyncSemaphore> semaphore_;
  std::atomic<State> state_{State::out};  // written under the semaphore's mutex
  FairQueue<Permit*>::Position position_;
  std::function<void()> granted_;
};

}  // namespace cellflow::detail
