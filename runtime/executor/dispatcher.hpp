#pragma once

#include <atomic>
#include <cellflow/detail/atomic.hpp>
#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>

#include "runtime/threads/thread_group.hpp"
#include "runtime/threads/thread_scope.hpp"

namespace cellflow::detail {

class Arena;

// Finds threads for the clients that ask for one, and serves the clients in turn. The threads are those of the arena,
// and one more that the Runtime lends instead of a caller. That one starts with the first submit(), so that submitted
// runs have all of `threads`.
//
// While the lent thread is stalled inside a node that waits for another run, a second one is lent, and so on.
//
// Threads:  any number.
// Progress: a mutex.
class Dispatcher final : private StallHandler {
 public:
  class Client {
   public:
    Client() = default;
    Client(const Client&) = delete;
    Client& operator=(const Client&) = delete;
    virtual ~Client() = default;

    // Returns whether it is likely to ask again soon.
    virtual bool serve(bool in_arena) noexcept = 0;

   private:
    friend class Dispatcher;

    std::shared_ptr<Client> next_;
    std::size_t wanted_ = 0;  // the threads that it has asked for; it is in the line while this is not zero
  };

  Dispatcher(const ThreadOwner& owner, Arena& arena) noexcept : owner_(owner), arena_(arena) {}
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  ~Dispatcher() { stop(); }

  // From now on, every request is served, even if the arena's threads are busy elsewhere.
  // Throws std::system_error.
  void lend_a_thread();

  // Has some thread call the client's serve(), once for each request.
  void request(std::shared_ptr<Client> client) noexcept;

  // Whether some request has no thread yet. Relaxed: it is only a hint to yield.
  bool has_waiting() const noexcept { return has_waiting_.load(std::memory_order_relaxed); }

  // Returns once every call of serve() has returned. No client may make a request afterwards.
  void stop() noexcept;

 private:
  void thread_stalled() noexcept override;
  void thread_returned() noexcept override;

  // The caller of the next five holds mutex_.
  void append(std::shared_ptr<Client> client) noexcept;
  bool serve_next(std::unique_lock<std::mutex>& lock, bool in_arena) noexcept;  // returns what serve() does
  void linger(std::unique_lock<std::mutex>& lock) noexcept;
  void find_a_thread() noexcept;
  void start_lent_thread();

  void work_as_lent_thread() noexcept;
  void work_in_arena() noexcept;

  const ThreadOwner& owner_;
  Arena& arena_;

  // Every range of a map reads this, so it has a cache line of its own.
  alignas(cache_line) std::atomic<bool> has_waiting_{false};
  std::atomic<bool> lends_{false};

  alignas(cache_line) std::mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable called_back_;
  std::shared_ptr<Client> first_;
  Client* last_ = nullptr;
  std::size_t arena_threads_ = 0;  // that are at work here, or have been asked for
  std::size_t lingering_ = 0;      // those of them that linger, and have not been called back
  std::size_t callbacks_ = 0;
  std::size_t lent_ = 0;  // the lent threads that are not stalled
  bool lent_is_idle_ = false;
  bool stopping_ = false;
  ThreadGroup lent_threads_{"cellflow-run"};
};

}  // namespace cellflow::detail
