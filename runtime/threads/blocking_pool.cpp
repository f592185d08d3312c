#include "runtime/threads/blocking_pool.hpp"

#include <algorithm>

namespace cellflow::detail {
namespace {

constexpr std::chrono::seconds idle_life{10};

}  // namespace

std::size_t BlockingPool::startable() const noexcept {
  const auto room = [&](std::size_t busy) { return limit_ - std::min(limit_, busy); };
  return std::max(std::min(queue_.size(), room(running_)), std::min(awaited_, room(running_ - stalled_)));
}

void BlockingPool::staff() {
  if (startable() == 0) return;
  changed_.notify_one();
  for (; free_ < startable(); ++free_) crew_.start([this] { work(); });
}

void BlockingPool::note_removed(Job& job) noexcept {
  job.position_.reset();
  if (job.terms.awaited) --awaited_;
  has_waiting_.store(!queue_.empty(), std::memory_order_relaxed);  // Relaxed: see has_waiting().
}

void BlockingPool::submit(const std::shared_ptr<Job>& job) {
  const std::lock_guard lock(mutex_);
  const auto position = job->position_.emplace(queue_.push(job, job->terms.run));
  if (job->terms.awaited) ++awaited_;
  has_waiting_.store(true, std::memory_order_relaxed);  // Relaxed: see has_waiting().
  try {
    staff();
  } catch (...) {
    if (running_ + free_ > stalled_) return;  // a thread will get to it
    note_removed(*queue_.remove(position));
    throw;
  }
}

bool BlockingPool::withdraw(Job& job) noexcept {
  std::shared_ptr<Job> removed;  // let go of after the mutex
  const std::lock_guard lock(mutex_);
  if (!job.position_) return false;
  removed = queue_.remove(*job.position_);
  note_removed(job);
  return true;
}

void BlockingPool::thread_stalled() noexcept {
  const std::lock_guard lock(mutex_);
  ++stalled_;
  try {
    staff();
  } catch (...) {  // NOLINT(bugprone-empty-catch): with no thread to be had, the jobs wait for one to return
  }
}

void BlockingPool::thread_returned() noexcept {
  const std::lock_guard lock(mutex_);
  --stalled_;
}

void BlockingPool::work() noexcept {
  std::unique_lock lock(mutex_);
  while (changed_.wait_for(lock, idle_life, [&] { return stopping_ || startable() != 0; }) && startable() != 0) {
    std::shared_ptr<Job> job =
        running_ < limit_ ? queue_.pop() : queue_.pop_first([](const auto& queued) { return queued->terms.awaited; });
    note_removed(*job);
    --free_;
    ++running_;
    if (startable() != 0) changed_.notify_one();
    lock.unlock();
    {
      fesetmode(&job->terms.float_mode);
      const ThreadScope duty({.engine = &engine_, .holdings = &job->terms.holdings, .cover = this, .in_run = true});
      job->work();
    }
    lock.lock();
    --running_;
    ++free_;
    lock.unlock();
    std::exchange(job, nullptr)->finish();
    lock.lock();
  }
  --free_;
}

void BlockingPool::stop() noexcept {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    changed_.notify_all();
  }
  crew_.join();
}

}  // namespace cellflow::detail
