#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>

#include "runtime/threads/fair_queue.hpp"

namespace cellflow::detail {

class Pass;

// A number of places, and a queue for them in which no thread has to wait: a resource, the cap on runs in flight, or
// the turn of a session.
//
// Threads:  any number.
// Progress: a mutex.
class Gate {
 public:
  explicit Gate(std::size_t places) noexcept : free_(places) {}

  // Relaxed: a count.
  std::size_t waiting() const noexcept { return waiting_.load(std::memory_order_relaxed); }

 private:
  friend class Pass;

  std::mutex mutex_;
  std::size_t free_;
  FairQueue<Pass*> queue_;
  std::atomic<std::size_t> waiting_{0};
};

// A place at a Gate, or in its queue, for as long as the Pass lives.
//
// Threads: any number may call it, but not while it is destroyed.
class Pass {
 public:
  // Owners take turns in the queue. If `longest_queue` are waiting already, the Pass is neither held nor queued.
  explicit Pass(std::shared_ptr<Gate> gate, const void* owner = nullptr, std::size_t longest_queue = SIZE_MAX);
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  ~Pass();

  const std::shared_ptr<Gate>& gate() const noexcept { return gate_; }

  // Acquire: pairs with the grant, so a holder follows all that the place's last holder did.
  bool held() const noexcept { return state_.load(std::memory_order_acquire) == State::held; }
  bool turned_away() const noexcept { return state_.load(std::memory_order_relaxed) == State::out; }  // Its own write.

  // False if the Pass is not in the queue. Otherwise `granted` is called once it is held, under the Gate's mutex,
  // unless withdraw() returns true first.
  bool when_granted(std::function<void()> granted) noexcept;

  // Whether it was still in the queue.
  bool withdraw() noexcept;

 private:
  enum class State : std::uint8_t { out, queued, held };

  void set(State state) noexcept;

  std::shared_ptr<Gate> gate_;
  std::atomic<State> state_{State::out};  // written under the Gate's mutex
  FairQueue<Pass*>::Position position_;
  std::function<void()> granted_;
};

}  // namespace cellflow::detail
