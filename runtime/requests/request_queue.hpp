#pragma once

#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <vector>

#include "runtime/requests/route.hpp"
#include "runtime/threads/blocking_pool.hpp"
#include "runtime/threads/fair_queue.hpp"
#include "runtime/threads/timers.hpp"

namespace cellflow::detail {

class RequestQueue;

// Something that waits in a RequestQueue. If it is stopped while it waits, the queue simply lets go of it.
//
// Threads: one at a time.
class Waiter {
 public:
  using Group = std::vector<std::shared_ptr<Waiter>>;

  // One of the places that a Route's concurrency allows. Destroying it lets the next group depart.
  using Place = std::unique_ptr<RequestQueue, void (*)(RequestQueue*)>;

  // Different owners take turns, and an urgent waiter goes ahead of the others.
  Waiter(std::stop_token stop, const void* owner, bool is_urgent) noexcept
      : stop_(std::move(stop)), owner_(owner), is_urgent_(is_urgent) {}
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  virtual ~Waiter() = default;

 protected:
  // Is called on the first waiter of a group whose turn has come. The caller keeps that waiter alive meanwhile.
  virtual void depart(Group group, Place place) noexcept = 0;

  // Whether the loop around the waiter has failed, so that it need not be sent. It is called under the queue's mutex.
  virtual bool is_cut_off() const noexcept = 0;

  // Is called in place of depart(). `error` is null if the waiter was cut off.
  virtual void turn_away(const std::exception_ptr& error) noexcept = 0;

 private:
  friend class RequestQueue;

  const std::stop_token stop_;
  const void* const owner_;
  const bool is_urgent_;
  std::shared_ptr<RequestQueue> queue_;

  // The queue's mutex guards these two.
  Instant arrival_;
  std::optional<FairQueue<std::shared_ptr<Waiter>>::Position> position_;

  std::optional<std::stop_callback<std::function<void()>>> on_stop_;  // declared last, since it uses the others
};

// Holds the requests of one Route until a batch is full or old enough, a place is free and the rate limit allows it.
//
// The queue has no thread. Whichever thread changes something, or the timer's thread, sends what has become ready. Only
// one thread does that at a time, and it releases the mutex whenever it calls a Waiter or touches the Timer.
//
// Threads:  any number.
// Progress: a mutex.
class RequestQueue : public std::enable_shared_from_this<RequestQueue> {
 public:
  RequestQueue(Route route, Timers& timers, BlockingPool& pool) noexcept
      : route_(std::move(route)), timers_(timers), pool_(pool) {}

  // The waiter may depart before this returns.
  void submit(const std::shared_ptr<Waiter>& waiter);

  // Once this returns, the queue uses neither the timers nor the pool again. Every waiter must have been stopped.
  void close() noexcept;

  const Route& route() const noexcept { return route_; }

  // These two may be used only by Waiter::depart(), and by the jobs that it submits.
  Timers& timers() const noexcept { return timers_; }
  BlockingPool& pool() const noexcept { return pool_; }

 private:
  using Lock = std::unique_lock<std::mutex>;

  static void free_place(RequestQueue* queue) noexcept;
  void withdraw(Waiter& waiter) noexcept;

  // The caller of the functions below holds mutex_.
  std::shared_ptr<Waiter> pop() noexcept;
  void send_what_is_ready(Lock& lock) noexcept;
  bool take_one_step(Lock& lock);
  void turn_away_first(Lock& lock, const std::exception_ptr& error) noexcept;
  void send_first_group(Lock& lock);
  void look_again_at(Lock& lock, Instant time, Instant now);

  const Route route_;
  Timers& timers_;
  BlockingPool& pool_;

  std::mutex mutex_;
  std::condition_variable sender_left_;
  FairQueue<std::shared_ptr<Waiter>> waiting_;
  Instant gathering_since_;
  std::size_t taken_places_ = 0;
  std::shared_ptr<RequestQueue> self_;  // keeps the queue alive while any place is taken
  bool has_sender_ = false;             // whether a thread is inside send_what_is_ready()
  bool has_changed_ = false;            // since that thread last looked
  bool is_closed_ = false;

  // Only the sending thread uses these two.
  std::optional<Timer> timer_;
  Instant timer_time_;
};

// The RequestQueues of one Runtime.
//
// Threads:  any number.
// Progress: a mutex.
class RequestQueues {
 public:
  RequestQueues(Timers& timers, BlockingPool& pool) noexcept : timers_(timers), pool_(pool) {}
  RequestQueues(const RequestQueues&) = delete;
  RequestQueues& operator=(const RequestQueues&) = delete;
  ~RequestQueues() { close(); }

  // Makes the queue on first use. `threads` stands in for a concurrency of 0.
  std::shared_ptr<RequestQueue> of(const std::shared_ptr<const Route>& route, std::size_t threads);

  // Closes every queue. All runs must have ended.
  void close() noexcept;

 private:
  Timers& timers_;
  BlockingPool& pool_;
  std::mutex mutex_;
  std::map<std::weak_ptr<const Route>, std::shared_ptr<RequestQueue>, std::owner_less<>> queues_;
};

}  // namespace cellflow::detail
