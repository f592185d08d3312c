#include "runtime/executor/dispatcher.hpp"

#include <functional>
#include <new>
#include <utility>

namespace cellflow::detail {
namespace {

constexpr auto seq_cst = std::memory_order_seq_cst;  // The reason stands in the Dispatcher's comment.

// Sets the flag, and returns whether it was clear. The load only avoids writing to the cache line of a flag that is
// set.
bool try_to_set(Atomic<bool>& flag) noexcept { return !flag.load(seq_cst) && !flag.exchange(true, seq_cst); }

Visit visit_from_now(bool in_arena) noexcept { return {.slice_end = ticks_now() + time_slice, .in_arena = in_arena}; }

}  // namespace

bool Dispatcher::Client::Ask::try_begin(Client& client) noexcept {
  if (!try_to_set(asking_)) return false;
  client_ = client.shared_from_this();
  return true;
}

std::shared_ptr<Dispatcher::Client> Dispatcher::Client::Ask::take() noexcept {
  std::shared_ptr<Client> client = std::move(client_);
  asking_.store(false, seq_cst);
  return client;
}

void Dispatcher::start_first_thread() {
  threads_.start_first([this] { work_as_own_thread(); });
  has_own_thread_.store(true, std::memory_order_relaxed);  // Relaxed: see start_own_thread().
}

void Dispatcher::spawn(Client& client) noexcept {
  if (!client.by_spawn_.try_begin(client)) return;
  try {
    arena_.spawn([this, &client] { work_as_spawned(client); });
  } catch (const std::bad_alloc&) {
    client.by_spawn_.take().reset();
    return;
  }
  // oneTBB wakes its own workers, but not the Runtime's thread. This is an exchange even if the flag is set, so that
  // the thread which clears the flag is ordered after the spawn.
  has_spawned_.exchange(true, seq_cst);
  idle_.notify();
}

void Dispatcher::request(Client& client) noexcept {
  if (is_inherited() || !client.by_request_.try_begin(client)) return;
  line_.push(client);
  find_a_thread();
}

// Sees to it that some thread looks at the line after this call.
void Dispatcher::find_a_thread() noexcept {
  if (idle_.notify()) return;
  if (arena_.threads() == 1 || worker_is_called_.load(seq_cst)) return;
  if (!try_to_set(worker_is_called_)) return;
  try {
    arena_.enqueue([this] { work_as_called_worker(); });
  } catch (const std::bad_alloc&) {
    worker_is_called_.store(false, seq_cst);  // the own thread, or the run's caller, does the work
  }
}

EventCount::Wait Dispatcher::serve(Client& client, Visit visit) noexcept {
  const ThreadScope scope({.owner = &owner_});
  return client.serve(visit);
}

EventCount::Wait Dispatcher::serve_next(Visit visit) noexcept {
  Client* first = line_.pop();
  if (first == nullptr) return EventCount::Wait::watch_first;
  if (unserved_since_.load(seq_cst) != 0) unserved_since_.store(0, seq_cst);
  if (has_waiting()) find_a_thread();
  const std::shared_ptr<Client> client = first->by_request_.take();
  return serve(*client, visit);
}

// There are two reasons to send the client to the line instead. oneTBB prefers spawned work to enqueued work, so the
// line could starve. And a node that waits inside oneTBB, as in a parallel_for, lets its thread steal this very task,
// which must not run another node on top of that one.
void Dispatcher::work_as_spawned(Client& client) noexcept {
  const std::shared_ptr<Client> alive = client.by_spawn_.take();
  if (has_waiting() || ThreadScope::works_for(owner_)) {
    request(client);
  } else {
    serve(client, visit_from_now(true));
  }
}

// A worker goes back to oneTBB after a slice, to run what it has spawned, or to work in another arena.
void Dispatcher::work_as_called_worker() noexcept {
  worker_is_called_.store(false, seq_cst);
  if (ThreadScope::works_for(owner_)) {  // see work_as_spawned()
    note_unserved_line();
  } else {
    Visit visit = visit_from_now(true);
    const Ticks end = visit.slice_end;
    while (has_waiting() && visit.slice_end < end + time_slice) {
      serve_next(visit);
      visit = visit_from_now(true);
    }
  }
  if (has_waiting()) find_a_thread();
}

// Every thread in the arena may be inside a node's parallel_for, and one of its parts may wait for a run in the line.
// So if calls have been turned down for long, one more thread serves the first client.
void Dispatcher::note_unserved_line() noexcept {
  constexpr Ticks patience = 10'000 * ticks_per_microsecond;
  if (!has_waiting()) return;
  const Ticks now = ticks_now();
  Ticks since = 0;
  if (unserved_since_.compare_exchange_strong(since, now, seq_cst)) return;
  if (ticks_between(since, now) < patience || !try_to_set(has_relief_thread_)) return;
  try {
    threads_.start([this] { work_as_relief_thread(); });
  } catch (...) {
    has_relief_thread_.store(false, seq_cst);  // the next call tries again
  }
}

void Dispatcher::work_as_relief_thread() noexcept {
  const ThreadScope scope({.stall_handler = this});
  serve_next(visit_from_now(false));
  has_relief_thread_.store(false, seq_cst);
}

// With one thread nothing is spawned, and in the arena that thread would hide its nodes' own tasks from oneTBB's
// workers.
void Dispatcher::work_as_own_thread() noexcept {
  const ThreadScope scope({.stall_handler = this});
  const auto has_news = [this] { return has_waiting() || has_spawned_.load(seq_cst) || stopping_.load(seq_cst); };
  const bool in_arena = arena_.threads() > 1;
  const auto work = [&] {
    EventCount::Wait how = EventCount::Wait::watch_first;
    while (!stopping_.load(seq_cst)) {
      how = serve_next(visit_from_now(in_arena));
      if (has_spawned_.load(seq_cst) && has_spawned_.exchange(false, seq_cst)) arena_.help_with_spawned();
      idle_.wait_until(has_news, how);
    }
  };
  if (in_arena) {
    arena_.enter(std::cref(work));  // A std::function that holds a reference allocates nothing, and so cannot throw.
  } else {
    work();
  }
}

void Dispatcher::work_as_spare_thread() noexcept {
  const ThreadScope scope({.stall_handler = this});
  const auto has_news = [this] { return has_waiting() || has_too_many_spares() || stopping_.load(seq_cst); };
  while (!stopping_.load(seq_cst) && !try_to_retire_a_spare()) {
    serve_next(visit_from_now(false));
    idle_.wait_until(has_news, EventCount::Wait::sleep_at_once);
  }
  if (has_waiting()) find_a_thread();  // this thread may have been woken for the line
}

bool Dispatcher::try_to_retire_a_spare() noexcept {
  std::ptrdiff_t missing = missing_spares_.load(seq_cst);
  while (missing < 0) {
    if (missing_spares_.compare_exchange_weak(missing, missing + 1, seq_cst)) return true;
  }
  return false;
}

// If no thread can be started, the spare stays missing, and the next stall tries again.
void Dispatcher::thread_stalled() noexcept {
  std::ptrdiff_t missing = missing_spares_.load(seq_cst);
  while (missing < 0) {
    if (missing_spares_.compare_exchange_weak(missing, missing + 1, seq_cst)) return;  // one that was to retire stays
  }
  try {
    threads_.start([this] { work_as_spare_thread(); });
  } catch (...) {
    missing_spares_.fetch_add(1, seq_cst);
  }
}

void Dispatcher::thread_returned() noexcept {
  missing_spares_.fetch_sub(1, seq_cst);
  idle_.notify();
}

void Dispatcher::stop() noexcept {
  stopping_.store(true, seq_cst);
  idle_.notify();
  threads_.join();
  arena_.drain();
  while (Client* client = line_.pop()) client->by_request_.take().reset();
}

}  // namespace cellflow::detail
