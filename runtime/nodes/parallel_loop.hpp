#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "runtime/executor/cost.hpp"
#include "runtime/nodes/compound_task.hpp"
#include "runtime/threads/join_counter.hpp"

namespace cellflow::detail {

// Shares the indices of a map or a reduce among runners.
//
// Runners claim ranges in rising order from one cursor, and time them, so that a range is about `range_target` of
// work. The loop starts with one runner, and a runner spawns others, for idle threads to steal, only while the work
// that is left would pay for them. Once the cursor is spent, a runner that still holds much work gives half away.
//
// Where the body can wait, a range is one index, and there is always one runner ready that has not started. It starts
// only when a thread has nothing else to do, so the runners grow with the iterations that are waiting.
//
// A failure lowers the limit to its index: lower indices still run, so the lowest failure is always found.
//
// Threads:  the runners, each on one thread at a time. The last to leave finishes the node.
// Progress: lock-free, apart from spawning. An iteration reads one shared cache line and writes none.
class ParallelLoop : public CompoundTask {
 public:
  using CompoundTask::CompoundTask;

  Task* resume(TaskRunner& worker) noexcept final;

  class alignas(cache_line) RangeTask : public Task {
   public:
    explicit RangeTask(ParallelLoop& loop) noexcept : loop_(loop) {}

    Task* resume(TaskRunner& worker) noexcept final;

   protected:
    // Works through the range for as long as has_next(). It may return a task, which later resumes this runner.
    virtual Task* work(TaskRunner& worker) noexcept = 0;

    // At the end of this runner's part in one execution.
    virtual void rest() noexcept {}

    std::size_t position() const noexcept { return next_; }
    void step() noexcept { ++next_; }

    bool has_next(TaskRunner& worker) noexcept {
      if (loop_.unsettled_.load(std::memory_order_relaxed)) [[unlikely]]
        adjust_range(worker);  // Relaxed: a hint.
      return next_ < end_;
    }

    // The current index has failed, which ends this runner's work.
    void give_up(Value failure) noexcept;

    // The current index waits for an answer. The others go on, but the loop will have no result.
    void pause_here(Value failure) noexcept;

   private:
    friend class ParallelLoop;

    void assign(std::size_t begin, std::size_t end, Ticks item_ticks) noexcept;
    void measure() noexcept;
    bool claim() noexcept;
    void recruit(TaskRunner& worker) noexcept;
    void recruit_for_waits(TaskRunner& worker) noexcept;
    void adjust_range(TaskRunner& worker) noexcept;
    Task* leave(TaskRunner& worker) noexcept;

    ParallelLoop& loop_;
    std::size_t begin_ = 0;
    std::size_t next_ = 0;
    std::size_t end_ = 0;
    Ticks range_start_ = 0;  // 0 until the range's work begins
    Ticks item_ticks_ = 0;   // 0 if unknown
    Ticks spent_ticks_ = 0;
    std::size_t items_done_ = 0;
    Value failure_;
    std::size_t failure_index_ = 0;
    bool gave_up_ = false;
    bool started_ = false;
    RangeTask* next_failed_ = nullptr;
  };

 protected:
  // The lowest index that has failed so far, or the size. Relaxed: see the members.
  std::size_t limit() const noexcept { return limit_.load(std::memory_order_relaxed); }

  // Readies one execution, and returns how many indices it has.
  virtual std::size_t set_up() = 0;

  virtual std::unique_ptr<RangeTask> make_runner() = 0;

  // Publishes every output, or throws and publishes none.
  virtual void publish_results() = 0;
  virtual void discard_results() noexcept = 0;

  // Ends the execution. `failure` is null or the lowest, and the first `done` indices have their results.
  virtual Task* conclude(TaskRunner& worker, Value failure, std::size_t done) noexcept;

 private:
  bool add_runner(TaskRunner& worker, std::size_t begin, std::size_t end, Ticks item_ticks) noexcept;
  bool is_rationed() const noexcept { return waits_ && compound().map_options.concurrency == 0; }
  Value take_lowest_failure() noexcept;
  Task* finish(TaskRunner& worker) noexcept;

  std::unique_ptr<RangeTask> first_runner_;  // kept between executions; the others free themselves

  // Read by every iteration or range, and seldom written. The atomics are relaxed: they steer who does what, and
  // all that the runners produce is ordered by `running_`.
  alignas(cache_line) std::size_t size_ = 0;
  std::size_t width_ = 1;
  const bool waits_ = !compound().blocks.empty() && block(0).waits;
  bool in_ranges_ = false;         // or else one runner takes all at once
  Atomic<bool> unsettled_{false};  // a runner has failed or run dry
  Atomic<bool> forked_{false};
  Atomic<std::size_t> limit_{0};
  Atomic<std::size_t> free_seats_{0};

  // Written once for each range or runner.
  alignas(cache_line) Atomic<std::size_t> cursor_{0};
  Atomic<bool> recruit_is_ready_{false};
  JoinCounter running_;
  Atomic<RangeTask*> failed_{nullptr};
};

}  // namespace cellflow::detail
