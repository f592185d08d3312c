#pragma once

#include <functional>
#include <utility>

#include "runtime/threads/blocking_pool.hpp"

namespace cellflow::detail {

// The job that reads for a stream, or the one that writes for it. Neither callback may throw.
class EndJob final : public BlockingPool::Job {
 public:
  EndJob(std::function<void()> work, std::function<void()> ended) noexcept
      : work_(std::move(work)), ended_(std::move(ended)) {}

  void work() noexcept override { work_(); }

  void finish() noexcept override {
    settings.permits = {};  // the pool may hold this job for longer than the run lives
    ended_();
  }

 private:
  std::function<void()> work_;
  std::function<void()> ended_;
};

}  // namespace cellflow::detail
