#include "runtime/threads/blocking_pool.hpp"

#include <algorithm>
#include <chrono>

namespace cellflow::detail {
namespace {

constexpr std::chrono::seconds longest_idle_time{10};

}  // namespace

std::size_t BlockingPool::startable_jobs() const noexcept {
  const auto room = [&](std::size_t busy) { return limit_ - std::min(limit_, busy); };
  const std::size_t within_limit = std::min(queue_.size(), room(running_jobs_));
  const std::size_t for_stalled_jobs = std::min(awaited_jobs_, room(running_jobs_ - stalled_jobs_));
  return std::max(within_limit, for_stalled_jobs);
}

void BlockingPool::provide_threads() {
  if (startable_jobs() == 0) return;
  changed_.notify_one();
  while (free_threads_ < startable_jobs()) {
    threads_.start([this] { work(); });
    ++free_threads_;
  }
}

void BlockingPool::note_removed(Job& job) noexcept {
  job.position_.reset();
  if (job.settings.awaited) --awaited_jobs_;
  has_waiting_.store(!queue_.empty(), std::memory_order_relaxed);  // Relaxed: see has_waiting().
}

void BlockingPool::submit(const std::shared_ptr<Job>& job) {
  const std::lock_guard lock(mutex_);
  const auto position = queue_.push(job, job->settings.owner, job->settings.is_urgent);
  job->position_ = position;
  if (job->settings.awaited) ++awaited_jobs_;
  has_waiting_.store(true, std::memory_order_relaxed);  // Relaxed: see has_waiting().
  try {
    provide_threads();
  } catch (...) {
    if (running_jobs_ + free_threads_ > stalled_jobs_) return;  // an existing thread will get to the job
    queue_.remove(position);
    note_removed(*job);
    throw;
  }
}

bool BlockingPool::withdraw(Job& job) noexcept {
  std::shared_ptr<Job> removed;  // declared first, so that it is released after the mutex
  const std::lock_guard lock(mutex_);
  if (!job.position_) return false;
  removed = queue_.remove(*job.position_);
  note_removed(job);
  return true;
}

void BlockingPool::thread_stalled() noexcept {
  const std::lock_guard lock(mutex_);
  ++stalled_jobs_;
  try {
    provide_threads();
  } catch (...) {  // NOLINT(bugprone-empty-catch): if no thread can be started, the jobs wait for one to return
  }
}

void BlockingPool::thread_returned() noexcept {
  const std::lock_guard lock(mutex_);
  --stalled_jobs_;
}

// Returns null if this thread should end, because it has been idle for long or the pool is stopping.
std::shared_ptr<BlockingPool::Job> BlockingPool::wait_for_job(std::unique_lock<std::mutex>& lock) noexcept {
  changed_.wait_for(lock, longest_idle_time, [&] { return stopping_ || startable_jobs() != 0; });
  if (startable_jobs() == 0) return nullptr;
  const auto is_awaited = [](const std::shared_ptr<Job>& queued) { return queued->settings.awaited; };
  std::shared_ptr<Job> job = running_jobs_ < limit_ ? queue_.pop() : queue_.pop_first(is_awaited);
  note_removed(*job);
  return job;
}

void BlockingPool::work() noexcept {
  std::unique_lock lock(mutex_);
  while (std::shared_ptr<Job> job = wait_for_job(lock)) {
    --free_threads_;
    ++running_jobs_;
    if (startable_jobs() != 0) changed_.notify_one();
    lock.unlock();
    {
      fesetmode(&job->settings.float_mode);
      const ThreadScope scope(
          {.owner = &owner_, .permits = &job->settings.permits, .stall_handler = this, .in_run = true});
      job->work();
    }
    lock.lock();
    --running_jobs_;
    ++free_threads_;
    lock.unlock();
    job->finish();
    job.reset();  // outside the mutex, since it may destroy the job
    lock.lock();
  }
  --free_threads_;
}

void BlockingPool::stop() noexcept {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    changed_.notify_all();
  }
  threads_.join();
}

}  // namespace cellflow::detail
