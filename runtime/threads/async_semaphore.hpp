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

// A number of places, and a queue for them in which no thread has to wait: a resource, the cap on runs in flight, or
// the turn of a session.
//
// Threads:  any number.
// Progress: a mutex.
class AsyncSemaphore {
 public:
  explicit AsyncSemaphore(std::size_t places) noexcept : free_(places) {}

  // Relaxed: a count.
  std::size_t waiting() const noexcept { return waiting_.load(std::memory_order_relaxed); }

 private:
  friend class Permit;

  std::mutex mutex_;
  std::size_t free_;
  FairQueue<Permit*> queue_;
  std::atomic<std::size_t> waiting_{0};
};

// A place at a AsyncSemaphore, or in its queue, for as long as the Permit lives.
//
// Threads: any number may call it, but not while it is destroyed.
class Permit {
 public:
  // Owners take turns in the queue. If `longest_queue` are waiting already, the Permit is neither held nor queued.
  explicit Permit(std::shared_ptr<AsyncSemaphore> gate, const void* owner = nullptr,
                  std::size_t longest_queue = SIZE_MAX);
  Permit(const Permit&) = delete;
  Permit& operator=(const Permit&) = delete;
  ~Permit();

  const std::shared_ptr<AsyncSemaphore>& gate() const noexcept { return gate_; }

  // Acquire: pairs with the grant, so a holder follows all that the place's last holder did.
  bool held() const noexcept { return state_.load(std::memory_order_acquire) == State::held; }
  bool turned_away() const noexcept { return state_.load(std::memory_order_relaxed) == State::out; }  // Its own write.

  // False if the Permit is not in the queue. Otherwise `granted` is called once it is held, under the AsyncSemaphore's
  // mutex, unless withdraw() returns true first.
  bool when_granted(std::function<void()> granted) noexcept;

  // Whether it was still in the queue.
  bool withdraw() noexcept;

 private:
  enum class State : std::uint8_t { out, queued, held };

  void set(State state) noexcept;

  std::shared_ptr<AsyncSemaphore> gate_;
  std::atomic<State> state_{State::out};  // written under the AsyncSemaphore's mutex
  FairQueue<Permit*>::Position position_;
  std::function<void()> granted_;
};

}  // namespace cellflow::detail
