#pragma once

#include <cellflow/detail/atomic.hpp>
#include <cstddef>
#include <memory>

#include "runtime/executor/arena.hpp"
#include "runtime/executor/ticks.hpp"
#include "runtime/threads/event_count.hpp"
#include "runtime/threads/linked_queue.hpp"
#include "runtime/threads/thread_group.hpp"
#include "runtime/threads/thread_scope.hpp"

namespace cellflow::detail {

// One of the Dispatcher's threads works for one client for this long, and then gives way if another is waiting.
inline constexpr Ticks time_slice = 100 * ticks_per_microsecond;

// What one of the Dispatcher's threads tells the client that it comes to serve.
struct Visit {
  Ticks slice_end;
  bool in_arena;
};

// Finds threads for clients. A client asks for one in either of two ways:
//
//   spawn()    is for a thread in the arena. It spawns a oneTBB task, which an idle thread steals.
//   request()  is for any thread. The client joins a line, which the threads serve in turn.
//
// The threads are oneTBB's workers, and one of the Runtime's own that takes the arena's last slot. That one starts with
// the first submit(), and guarantees that the line is served even while the workers are busy in other arenas. While it
// is stalled inside a node that waits for another run, a spare thread stands in for it, and so on.
//
// Whenever a client is in the line, some thread is sure to look at the line: it has been woken, or a call for a worker
// is enqueued in the arena. The thread that takes a client renews that for the rest.
//
// Threads:  any number. Every access is sequentially consistent where no other reason is given, because each side
//           writes one word and then reads the other side's, and at least one of them must see the other.
// Progress: lock-free, apart from oneTBB and the start of a thread.
class Dispatcher final : private StallHandler {
 public:
  // It must be owned by a std::shared_ptr, since a thread can come when the client no longer needs one.
  class Client : public QueueLinks<Client>, public std::enable_shared_from_this<Client> {
   public:
    Client() = default;
    Client(const Client&) = delete;
    Client& operator=(const Client&) = delete;
    virtual ~Client() = default;

    // Returns how the thread had better wait for its next client.
    virtual EventCount::Wait serve(Visit visit) noexcept = 0;

   private:
    friend class Dispatcher;

    // A client asks at most once at a time in each way. The thread that comes asks for the next, if there is work left.
    class Ask {
     public:
      // Returns false if the client is asking already. Otherwise the client stays alive until take().
      bool try_begin(Client& client) noexcept;
      std::shared_ptr<Client> take() noexcept;

     private:
      Atomic<bool> asking_{false};
      std::shared_ptr<Client> client_;
    };

    Ask by_spawn_;
    Ask by_request_;
  };

  Dispatcher(const ThreadOwner& owner, Arena& arena) noexcept : owner_(owner), arena_(arena) {}
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  ~Dispatcher() { stop(); }

  // Starts the Runtime's own thread, unless it has started. Throws std::system_error.
  void start_own_thread() {
    // Relaxed: the flag guards no data. A client that is in the line before the thread looks is found there.
    if (!has_own_thread_.load(std::memory_order_relaxed)) start_first_thread();
  }
  const ProcessMark& started() const noexcept { return threads_.started(); }
  bool is_inherited() const noexcept { return started().is_inherited() || arena_.used().is_inherited(); }

  // After request(), some thread calls serve(), unless is_inherited(). After spawn(), one does unless memory has run
  // out.
  void spawn(Client& client) noexcept;
  void request(Client& client) noexcept;

  bool has_waiting() const noexcept { return !line_.empty(); }

  // Returns once every call of serve() has returned. No other thread may ask for anything afterwards.
  void stop() noexcept;

 private:
  void start_first_thread();
  void find_a_thread() noexcept;
  EventCount::Wait serve(Client& client, Visit visit) noexcept;
  EventCount::Wait serve_next(Visit visit) noexcept;

  // These five are the ways in which a thread comes to work.
  void work_as_spawned(Client& client) noexcept;
  void work_as_called_worker() noexcept;
  void work_as_own_thread() noexcept;
  void work_as_spare_thread() noexcept;
  void work_as_relief_thread() noexcept;

  void note_unserved_line() noexcept;

  void thread_stalled() noexcept override;
  void thread_returned() noexcept override;
  bool has_too_many_spares() const noexcept { return missing_spares_.load(std::memory_order_seq_cst) < 0; }
  bool try_to_retire_a_spare() noexcept;

  const ThreadOwner& owner_;
  Arena& arena_;
  Atomic<bool> has_own_thread_{false};
  Atomic<bool> stopping_{false};

  LinkedQueue<Client, cache_line> line_;

  alignas(cache_line) EventCount idle_;       // where the own thread and the spare ones sleep
  Atomic<bool> worker_is_called_{false};      // whether a call is enqueued that no thread has begun
  Atomic<bool> has_spawned_{false};           // whether there is a spawn that the own thread has not looked for
  Atomic<std::ptrdiff_t> missing_spares_{0};  // the stalled threads, less the spare ones
  Atomic<Ticks> unserved_since_{0};           // when a call was first turned down, if the line has not moved since
  Atomic<bool> has_relief_thread_{false};

  alignas(cache_line) ThreadGroup threads_{"cellflow-run"};
};

}  // namespace cellflow::detail
