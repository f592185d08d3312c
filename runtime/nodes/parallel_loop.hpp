#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "runtime/executor/ticks.hpp"
#include "runtime/nodes/compound_task.hpp"
#include "runtime/threads/join_counter.hpp"

namespace cellflow::detail {

// Shares the indices of a map or a reduce among RangeTasks.
//
// The tasks claim ranges in rising order from one cursor. They time their ranges, so that each is about `range_target`
// of work. The loop starts with one task, and a task spawns more, for idle threads to steal, only while the work that
// is left would pay for them. Once the cursor has reached the end, a task that still holds much work gives half away.
//
// Where the body can wait, a range is one index, and there is always one spawned task that has not started yet. It
// starts only when a thread has nothing else to do, so the number of tasks grows with the iterations that are waiting.
//
// A loop with in_order stages works in the same way, since an item can wait at a stage. If nothing else in it waits, it
// has a few tasks for each thread, and a task leaves when more of them can run than there are threads.
//
// A failure lowers the limit to its index. Lower indices still run, so the lowest failure is always found.
//
// Threads:  the RangeTasks, each on one thread at a time. The last to leave finishes the node.
// Progress: lock-free, apart from spawning. An iteration reads one shared cache line and writes none.
class ParallelLoop : public CompoundTask {
 public:
  using CompoundTask::CompoundTask;

  Task* resume(TaskRunner& runner) noexcept final;

  class alignas(cache_line) RangeTask : public Task {
   public:
    explicit RangeTask(ParallelLoop& loop) noexcept : loop_(loop) {}

    Task* resume(TaskRunner& runner) noexcept final;

   protected:
    // Works through the range for as long as has_next() is true, and then returns null. It may instead return a task,
    // which later resumes this one.
    virtual Task* work(TaskRunner& runner) noexcept = 0;

    // Is called at the end of this task's part in one execution of the loop.
    virtual void finish_part() noexcept {}

    // Is called before this task starts, if `giver` has given it a part of its own range.
    virtual void take_over_from(const RangeTask& /*giver*/) noexcept {}

    std::size_t position() const noexcept { return next_; }
    std::size_t range_end() const noexcept { return end_; }
    void next_index(std::size_t count = 1) noexcept { next_ += count; }

    // The flag is set once has_next() has more to do than to compare two numbers.
    const Atomic<bool>& range_may_change() const noexcept { return loop_.ranges_may_change_; }

    bool has_next(TaskRunner& runner) noexcept {
      // Relaxed: the flag is only a hint to look at the limit and for idle threads.
      if (loop_.ranges_may_change_.load(std::memory_order_relaxed)) [[unlikely]]
        adjust_range(runner);
      return next_ < end_;
    }

    // The current index has failed, which ends this task's work.
    void give_up(Value failure) noexcept;

    // The current index waits for an answer. The others go on, but the loop will have no result.
    void pause_here(Value failure) noexcept;

   private:
    friend class ParallelLoop;

    void assign(std::size_t begin, std::size_t end, Ticks item_ticks) noexcept;
    void measure() noexcept;
    bool claim() noexcept;
    void add_tasks_if_worth_it(TaskRunner& runner) noexcept;
    void keep_a_task_ready(TaskRunner& runner) noexcept;
    void adjust_range(TaskRunner& runner) noexcept;
    void end_part(TaskRunner& runner) noexcept;
    Task* leave(TaskRunner& runner) noexcept;

    ParallelLoop& loop_;
    std::size_t begin_ = 0;
    std::size_t next_ = 0;
    std::size_t end_ = 0;
    Ticks range_start_ = 0;  // 0 until the range's work begins
    Ticks item_ticks_ = 0;   // 0 if unknown
    Ticks spent_ticks_ = 0;
    std::size_t items_done_ = 0;
    std::int64_t part_start_ns_ = untraced;
    Value failure_;
    std::size_t failure_index_ = 0;
    bool gave_up_ = false;
    bool started_ = false;
    RangeTask* next_failed_ = nullptr;
  };

 protected:
  // Returns the lowest index that has failed so far, or the size. Relaxed: the reason stands with the data members.
  std::size_t limit() const noexcept { return limit_.load(std::memory_order_relaxed); }

  // Returns the most indices that an execution of this size can have begun and not ended.
  std::size_t most_in_flight(std::size_t size) const noexcept;

  // Whether the current execution may run in tiles. Its ranges are then timed even on one thread.
  virtual bool is_tiled() const noexcept { return false; }

  // Prepares one execution, and returns how many indices it has.
  virtual std::size_t set_up() = 0;

  virtual std::unique_ptr<RangeTask> make_range_task() = 0;

  // Publishes every output, or throws and publishes none.
  virtual void publish_results() = 0;
  virtual void discard_results() noexcept = 0;

  // Ends the execution. `failure` is null or that of the lowest index, and the first `done` indices have their results.
  virtual Task* conclude(TaskRunner& runner, Value failure, std::size_t done) noexcept;

 private:
  static constexpr std::int64_t untraced = INT64_MIN;

  bool add_task(TaskRunner& runner, std::size_t begin, std::size_t end, Ticks item_ticks,
                const RangeTask* giver = nullptr) noexcept;
  bool counts_waiting_iterations() const noexcept { return waits_ && compound().map_options.concurrency == 0; }
  bool has_surplus_task() const noexcept;
  Value take_lowest_failure() noexcept;
  Task* finish(TaskRunner& runner) noexcept;

  std::unique_ptr<RangeTask> first_task_;  // kept between executions; the others free themselves

  // Every iteration or range reads these, and they are seldom written. The atomics here and below are relaxed: they
  // only steer who does what, and all that the tasks produce is ordered by `running_`.
  alignas(cache_line) std::size_t size_ = 0;
  std::size_t width_ = 1;
  std::int64_t start_ns_ = untraced;  // is set if this execution could fork, and its parts would be traced
  const bool waits_ = !compound().blocks.empty() && block(0).waits;
  const bool has_stages_ = !compound().stages.empty();
  const bool one_by_one_ = waits_ || has_stages_;  // whether each range is one index
  bool in_ranges_ = false;                         // if not, one task takes every index at once
  Atomic<bool> ranges_may_change_{false};          // set once a task has failed, or has run out of work
  Atomic<bool> forked_{false};
  Atomic<std::size_t> limit_{0};
  Atomic<std::size_t> room_for_tasks_{0};

  // These are written once for each range or task.
  alignas(cache_line) Atomic<std::size_t> cursor_{0};
  Atomic<bool> task_is_ready_{false};
  JoinCounter running_;
  Atomic<RangeTask*> failed_{nullptr};  // the tasks that hold a failure, linked through next_failed_
};

}  // namespace cellflow::detail
