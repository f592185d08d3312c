#include "runtime/executor/dispatcher.hpp"

#include "runtime/executor/arena.hpp"

namespace cellflow::detail {

void Dispatcher::lend_a_thread() {
  if (lends_.load(std::memory_order_relaxed)) return;  // Relaxed, both: request() takes the mutex.
  const std::lock_guard lock(mutex_);
  if (lent_ == 0) start_lent_thread();
  lends_.store(true, std::memory_order_relaxed);
}

void Dispatcher::start_lent_thread() {
  crew_.start([this] { work_as_lent_thread(); });
  ++lent_;
}

void Dispatcher::append(std::shared_ptr<Client> client) noexcept {
  Client* added = client.get();
  (first_ ? last_->next_ : first_) = std::move(client);
  last_ = added;
}

// All under the lock: once it is released the last run can end, and the Runtime with it.
void Dispatcher::request(std::shared_ptr<Client> client) noexcept {
  const std::lock_guard lock(mutex_);
  if (client->wanted_++ == 0) append(std::move(client));
  if (!has_waiting()) has_waiting_.store(true, std::memory_order_relaxed);  // Relaxed: see has_waiting().
  summon();
}

void Dispatcher::summon() noexcept {
  if (std::exchange(lent_is_idle_, false)) return changed_.notify_all();
  try {
    if (lent_ == 0 && lends_.load(std::memory_order_relaxed)) return start_lent_thread();  // Relaxed: under the mutex.
    if (lingering_ != 0) {
      --lingering_;
      ++callbacks_;
      return called_back_.notify_one();
    }
    if (workers_ + 1 >= arena_.threads()) return;
    arena_.enqueue([this] { work_in_arena(); });
    ++workers_;
  } catch (...) {  // NOLINT(bugprone-empty-catch): the request waits for a thread that is at work already
  }
}

bool Dispatcher::serve_next(std::unique_lock<std::mutex>& lock, bool in_arena) noexcept {
  std::shared_ptr<Client> client = std::exchange(first_, std::move(first_->next_));
  if (--client->wanted_ != 0) append(client);
  if (!first_) has_waiting_.store(false, std::memory_order_relaxed);  // Relaxed: see has_waiting().
  lock.unlock();
  const bool asks_again = std::exchange(client, nullptr)->serve(in_arena);
  lock.lock();
  return asks_again;
}

// Back in oneTBB an idle worker spins, on a CPU that the programs and threads which the run waits for could use.
void Dispatcher::linger(std::unique_lock<std::mutex>& lock) noexcept {
  ++lingering_;
  called_back_.wait_for(lock, std::chrono::milliseconds(2), [&] { return callbacks_ != 0 || stopping_; });
  --(callbacks_ != 0 ? callbacks_ : lingering_);
}

void Dispatcher::work_in_arena() noexcept {
  const ThreadScope duty({.engine = &engine_, .in_arena = true});
  std::unique_lock lock(mutex_);
  while (first_) {
    if (serve_next(lock, true) && !first_) linger(lock);
  }
  --workers_;
}

void Dispatcher::work_as_lent_thread() noexcept {
  const ThreadScope duty({.engine = &engine_, .cover = this});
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
  if (first_) summon();
}

void Dispatcher::thread_stalled() noexcept {
  const std::lock_guard lock(mutex_);
  --lent_;
  if (first_) summon();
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
  crew_.join();
  arena_.wait_for_enqueued();
}

}  // namespace cellflow::detail
