#include "runtime/executor/dispatcher.hpp"

#include "runtime/executor/arena.hpp"

namespace cellflow::detail {

void Dispatcher::lend_a_thread() {
  // Relaxed, here and below: request() takes the mutex, which orders it after the start of the thread.
  if (lends_.load(std::memory_order_relaxed)) return;
  const std::lock_guard lock(mutex_);
  if (lent_ == 0) start_lent_thread();
  lends_.store(true, std::memory_order_relaxed);
}

void Dispatcher::start_lent_thread() {
  lent_threads_.start([this] { work_as_lent_thread(); });
  ++lent_;
}

void Dispatcher::append(std::shared_ptr<Client> client) noexcept {
  Client* added = client.get();
  if (first_) {
    last_->next_ = std::move(client);
  } else {
    first_ = std::move(client);
  }
  last_ = added;
}

// All of this is under the lock, because the last run can end, and the Runtime with it, once the lock is released.
void Dispatcher::request(std::shared_ptr<Client> client) noexcept {
  const std::lock_guard lock(mutex_);
  ++client->wanted_;
  if (client->wanted_ == 1) append(std::move(client));
  if (!has_waiting()) has_waiting_.store(true, std::memory_order_relaxed);  // Relaxed: see has_waiting().
  find_a_thread();
}

void Dispatcher::find_a_thread() noexcept {
  try {
    if (lent_is_idle_) {
      lent_is_idle_ = false;
      changed_.notify_all();
    } else if (lent_ == 0 && lends_.load(std::memory_order_relaxed)) {  // Relaxed: the mutex is held.
      start_lent_thread();
    } else if (lingering_ != 0) {
      --lingering_;
      ++callbacks_;
      called_back_.notify_one();
    } else if (arena_threads_ + 1 < arena_.threads()) {
      arena_.enqueue([this] { work_in_arena(); });
      ++arena_threads_;
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): the request waits for a thread that is at work already
  }
}

bool Dispatcher::serve_next(std::unique_lock<std::mutex>& lock, bool in_arena) noexcept {
  std::shared_ptr<Client> client = std::move(first_);
  first_ = std::move(client->next_);
  --client->wanted_;
  if (client->wanted_ != 0) append(client);
  if (!first_) has_waiting_.store(false, std::memory_order_relaxed);  // Relaxed: see has_waiting().
  lock.unlock();
  const bool asks_again = client->serve(in_arena);
  client.reset();  // outside the mutex, since it may destroy the client
  lock.lock();
  return asks_again;
}

// Sleeps briefly in case another request comes. Back in oneTBB an idle thread would spin, on a CPU that the programs
// and threads which the run waits for could use.
void Dispatcher::linger(std::unique_lock<std::mutex>& lock) noexcept {
  ++lingering_;
  called_back_.wait_for(lock, std::chrono::milliseconds(2), [&] { return callbacks_ != 0 || stopping_; });
  if (callbacks_ != 0) {
    --callbacks_;
  } else {
    --lingering_;
  }
}

void Dispatcher::work_in_arena() noexcept {
  const ThreadScope scope({.owner = &owner_, .in_arena = true});
  std::unique_lock lock(mutex_);
  while (first_) {
    const bool asks_again = serve_next(lock, true);
    if (asks_again && !first_) linger(lock);
  }
  --arena_threads_;
}

void Dispatcher::work_as_lent_thread() noexcept {
  const ThreadScope scope({.owner = &owner_, .stall_handler = this});
  std::unique_lock lock(mutex_);
  while (lent_ == 1) {
    if (first_) {
      serve_next(lock, false);
      continue;
    }
    if (stopping_) break;
    lent_is_idle_ = true;
    changed_.wait(lock);
    lent_is_idle_ = false;
  }
  --lent_;
  if (first_) find_a_thread();
}

void Dispatcher::thread_stalled() noexcept {
  const std::lock_guard lock(mutex_);
  --lent_;
  if (first_) find_a_thread();
}

void Dispatcher::thread_returned() noexcept {
  const std::lock_guard lock(mutex_);
  ++lent_;
}

void Dispatcher::stop() noexcept {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    changed_.notify_all();
    called_back_.notify_all();
  }
  lent_threads_.join();
  arena_.wait_for_enqueued();
}

}  // namespace cellflow::detail
