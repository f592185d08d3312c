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

// Finds threads for runs that ask for one, in turn. The threads are the arena's workers, and one that the Runtime
// lends in the place of a caller, from the first submit() on; so submitted runs have all of `threads`.
//
// While the lent thread is stuck inside a node that waits for another run, there is a second, and so on.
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
    std::size_t wanted_ = 0;  // it is in the line while this is not zero
  };

  Dispatcher(const Engine& engine, Arena& arena) noexcept : engine_(engine), arena_(arena) {}
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  ~Dispatcher() { stop(); }

  // From now on, every request is served, whatever the arena's workers do. Throws std::system_error.
  void lend_a_thread();

  // Has serve() called once more.
  void request(std::shared_ptr<Client> client) noexcept;

  // Whether some request has no thread yet. Relaxed: a hint.
  bool has_waiting() const noexcept { return has_waiting_.load(std::memory_order_relaxed); }

  // Returns once every call of serve() has. No run may be left.
  void stop() noexcept;

 private:
  void thread_stalled() noexcept override;
  void thread_returned() noexcept override;

  void append(std::shared_ptr<Client> client) noexcept;
  bool serve_next(std::unique_lock<std::mutex>& lock, bool in_arena) noexcept;  // as serve()
  void linger(std::unique_lock<std::mutex>& lock) noexcept;
  void summon() noexcept;
  void start_lent_thread();
  void work_as_lent_thread() noexcept;
  void work_in_arena() noexcept;

  const Engine& engine_;
  Arena& arena_;

  // Read by every range of a map.
  alignas(cache_line) std::atomic<bool> has_waiting_{false};
  std::atomic<bool> lends_{false};

  alignas(cache_line) std::mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable called_back_;
  std::shared_ptr<Client> first_;
  Client* last_ = nullptr;
  std::size_t workers_ = 0;    // of the arena: at work here, or asked for
  std::size_t lingering_ = 0;  // of those, and not yet called back
  std::size_t callbacks_ = 0;
  std::size_t lent_ = 0;  // that are not stuck
  bool lent_is_idle_ = false;
  bool stopping_ = false;
  ThreadGroup crew_{"cellflow-run"};
};

}  // namespace cellflow::detail
