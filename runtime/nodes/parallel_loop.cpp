#include "runtime/nodes/parallel_loop.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "runtime/nodes/fork_thresholds.hpp"
#include "runtime/nodes/fork_times.hpp"

namespace cellflow::detail {
namespace {

constexpr auto relaxed = std::memory_order_relaxed;  // The reason stands with ParallelLoop's data members.

// A range is at most this many times the one before, since a few cheap items say little about the rest.
constexpr std::size_t range_growth = 8;

// A task that is alone looks at the clock this often, in case the items turn heavy.
constexpr std::size_t longest_range_alone = 32;

// Returns whether `items` are more work than `threshold`, also if the product overflows.
bool outweigh(std::size_t items, Ticks item_ticks, Ticks threshold) noexcept {
  Ticks total = 0;
  return __builtin_mul_overflow(items, item_ticks, &total) || total > threshold;
}

}  // namespace

std::size_t ParallelLoop::most_in_flight(std::size_t size) const noexcept {
  constexpr std::size_t items_for_each_thread = 4;
  const std::size_t cap = compound().map_options.concurrency;
  if (waits_) return std::min(size, cap != 0 ? cap : WaitingIterations::most);
  if (has_stages_ && run().threads > 1) return std::min(size, cap != 0 ? cap : items_for_each_thread * run().threads);
  return std::min({run().threads, size, cap != 0 ? cap : size});
}

// A task that leaves must not be the last, so there has to be one that has not started. That one is not surplus.
bool ParallelLoop::has_surplus_task() const noexcept {
  return has_stages_ && !waits_ && running_.expected() > run().threads + 1 && task_is_ready_.load(relaxed);
}

Task* ParallelLoop::resume(TaskRunner& runner) noexcept {
  try {
    size_ = set_up();
    if (size_ != 0 && !first_task_) first_task_ = make_range_task();
  } catch (...) {
    return conclude(runner, current_failure(), 0);
  }
  if (size_ == 0) return conclude(runner, {}, 0);

  width_ = most_in_flight(size_);
  in_ranges_ = width_ > 1 || has_stages_ || (size_ > 1 && runner.can_yield()) || is_tiled();
  const std::size_t first_range = in_ranges_ ? 0 : size_;
  task_is_ready_.store(false, relaxed);
  ranges_may_change_.store(false, relaxed);
  forked_.store(false, relaxed);
  limit_.store(size_, relaxed);
  room_for_tasks_.store(width_ - 1, relaxed);
  cursor_.store(first_range, relaxed);
  running_.reset(1);
  first_task_->assign(0, first_range, runner.costs()[node().cost].get());
  const bool traces_parts = run().spans != nullptr && width_ > 1 && !one_by_one_ && span_id() != 0;
  start_ns_ = traces_parts ? trace_time(run()) : untraced;
  first_task_->part_start_ns_ = start_ns_;
  return first_task_.get();
}

bool ParallelLoop::add_task(TaskRunner& runner, std::size_t begin, std::size_t end, Ticks item_ticks,
                            const RangeTask* giver) noexcept {
  std::size_t room = room_for_tasks_.load(relaxed);
  do {
    if (room == 0) return false;
    // Acquire: pairs with leave(), so that under a `concurrency` the iterations of the task that left precede the new
    // task's.
  } while (!room_for_tasks_.compare_exchange_weak(room, room - 1, std::memory_order_acquire, relaxed));
  RangeTask* task = nullptr;
  try {
    task = make_range_task().release();
  } catch (const std::bad_alloc&) {
    return false;  // the other tasks do the work
  }
  task->assign(begin, end, item_ticks);
  if (giver != nullptr) task->take_over_from(*giver);
  forked_.store(true, relaxed);
  run().fork(running_);
  runner.spawn(*task);
  return true;
}

Value ParallelLoop::take_lowest_failure() noexcept {
  Value lowest;
  FirstFailure failures;
  RangeTask* task = failed_.load(relaxed);
  failed_.store(nullptr, relaxed);
  while (task != nullptr) {
    RangeTask* failed = task;
    task = failed->next_failed_;
    Value failure = std::move(failed->failure_);
    if (failures.comes_first(failure, failed->failure_index_)) lowest = std::move(failure);
    if (failed != first_task_.get()) delete failed;
  }
  return lowest;
}

// The parts of a loop that has forked take the place of its own time.
Task* ParallelLoop::finish(TaskRunner& runner) noexcept {
  if (start_ns_ != untraced && forked_.load(relaxed))
    trace_correction(run(), runner, index(), start_ns_ - trace_time(run()));
  return conclude(runner, take_lowest_failure(), limit_.load(relaxed));
}

Task* ParallelLoop::conclude(TaskRunner& runner, Value failure, std::size_t /*done*/) noexcept {
  if (failure.is_null()) {
    try {
      publish_results();
      return succeed(runner);
    } catch (...) {
      failure = current_failure();
    }
  }
  discard_results();
  return fail(runner, failure);
}

void ParallelLoop::RangeTask::assign(std::size_t begin, std::size_t end, Ticks item_ticks) noexcept {
  begin_ = begin;
  next_ = begin;
  end_ = end;
  range_start_ = 0;
  item_ticks_ = item_ticks;
  spent_ticks_ = 0;
  items_done_ = 0;
  gave_up_ = false;
  started_ = false;
}

Task* ParallelLoop::RangeTask::resume(TaskRunner& runner) noexcept {
  const bool timed = loop_.in_ranges_;
  if (timed && range_start_ == 0) range_start_ = ticks_now();
  if (loop_.start_ns_ != untraced && part_start_ns_ == untraced) part_start_ns_ = trace_time(loop_.run());
  if (loop_.one_by_one_ && !started_) {
    started_ = true;
    loop_.task_is_ready_.store(false, relaxed);
  }
  for (;;) {
    if (Task* inner = work(runner)) return inner;
    if (!timed || gave_up_) break;
    const bool has_worked = next_ != begin_;
    measure();
    if ((has_worked && loop_.has_surplus_task()) || !claim()) break;
    if (loop_.one_by_one_) {
      keep_a_task_ready(runner);
    } else {
      add_tasks_if_worth_it(runner);
    }
    if (has_worked && runner.should_yield()) {
      range_start_ = 0;
      end_part(runner);
      return runner.yield(*this);
    }
  }
  return leave(runner);
}

void ParallelLoop::RangeTask::measure() noexcept {
  if (next_ == begin_) return;
  const Ticks now = ticks_now();
  const Ticks ticks = ticks_between(range_start_, now);
  range_start_ = now;
  spent_ticks_ += ticks;
  items_done_ += next_ - begin_;
  // The estimate rises at once but falls by degrees, because a range that is too short costs little.
  item_ticks_ = std::max({ticks / (next_ - begin_), item_ticks_ / 2, Ticks{1}});
}

bool ParallelLoop::RangeTask::claim() noexcept {
  const std::size_t limit = loop_.limit_.load(relaxed);
  const std::size_t cursor = loop_.cursor_.load(relaxed);
  if (cursor >= limit) return false;
  std::size_t size = 1;
  if (next_ != begin_ && !loop_.one_by_one_ && !loop_.node().recurses) {
    const std::size_t most_alone = loop_.width_ > 1 ? longest_range_alone : most_tile_rows;
    const std::size_t most = loop_.forked_.load(relaxed) ? (limit - cursor) / (2 * loop_.width_) : most_alone;
    size = std::max<std::size_t>(1, std::min({range_target / item_ticks_, (next_ - begin_) * range_growth, most}));
  }
  const std::size_t claimed = loop_.cursor_.fetch_add(size, relaxed);
  begin_ = std::min(claimed, limit);
  next_ = begin_;
  end_ = std::min(begin_ + size, limit);
  return begin_ != end_;
}

// A task adds two more at a time, so that a wide machine fills in a logarithmic number of steps.
void ParallelLoop::RangeTask::add_tasks_if_worth_it(TaskRunner& runner) noexcept {
  if (loop_.room_for_tasks_.load(relaxed) == 0) return;
  const std::size_t unclaimed = loop_.size_ - std::min(loop_.size_, loop_.cursor_.load(relaxed));
  // The items of a recursion have every size, so it forks on demand, as a BlockRun does.
  const bool is_worth_it = loop_.node().recurses ? !runner.has_spare_tasks()
                                                 : item_ticks_ == 0 || outweigh(unclaimed, item_ticks_, worth_forking);
  if (!is_worth_it) return;
  for (std::size_t i = 0; i < std::min<std::size_t>(2, unclaimed); ++i) {
    if (!loop_.add_task(runner, 0, 0, item_ticks_)) return;
    range_start_ = ticks_now();  // the time spent spawning must not count towards the items
  }
}

void ParallelLoop::RangeTask::keep_a_task_ready(TaskRunner& runner) noexcept {
  if (end_ == loop_.size_ || loop_.room_for_tasks_.load(relaxed) == 0) return;
  if (!loop_.waits_ && item_ticks_ != 0 && !outweigh(loop_.size_ - end_, item_ticks_, worth_forking)) return;
  if (loop_.task_is_ready_.load(relaxed) || loop_.task_is_ready_.exchange(true, relaxed)) return;
  if (!loop_.counts_waiting_iterations() || loop_.run().waiting_iterations.try_add()) {
    if (loop_.add_task(runner, 0, 0, 0)) return;
    if (loop_.counts_waiting_iterations()) loop_.run().waiting_iterations.remove();
  }
  loop_.task_is_ready_.store(false, relaxed);
}

// Cuts the range off at a failure, and gives half of what is left to a new task if another has run out of work.
void ParallelLoop::RangeTask::adjust_range(TaskRunner& runner) noexcept {
  end_ = std::max(next_, std::min(end_, loop_.limit_.load(relaxed)));
  const std::size_t half = (end_ - next_) / 2;
  if (half == 0 || loop_.room_for_tasks_.load(relaxed) == 0 || !loop_.forked_.load(relaxed)) return;
  // Only this range's own time counts here. An estimate that a preemption has inflated would split the range down to
  // single items.
  if (next_ == begin_) return;
  const Ticks item_ticks = ticks_between(range_start_, ticks_now()) / (next_ - begin_);
  if (!outweigh(half, item_ticks, worth_forking)) return;
  if (loop_.add_task(runner, end_ - half, end_, item_ticks, this)) end_ -= half;
}

void ParallelLoop::RangeTask::pause_here(Value failure) noexcept {
  if (failure_.is_null()) {
    failure_ = std::move(failure);
    failure_index_ = next_;
  }
  next_index();
}

void ParallelLoop::RangeTask::give_up(Value failure) noexcept {
  failure_ = std::move(failure);
  failure_index_ = next_;
  gave_up_ = true;
  end_ = next_;
  std::size_t limit = loop_.limit_.load(relaxed);
  while (next_ < limit && !loop_.limit_.compare_exchange_weak(limit, next_, relaxed)) {
  }
  loop_.ranges_may_change_.store(true, relaxed);
}

void ParallelLoop::RangeTask::end_part(TaskRunner& runner) noexcept {
  if (part_start_ns_ == untraced || !loop_.forked_.load(relaxed)) return;
  trace_part(loop_.run(), runner, loop_.index(), loop_.span_id(), std::exchange(part_start_ns_, untraced));
}

Task* ParallelLoop::RangeTask::leave(TaskRunner& runner) noexcept {
  ParallelLoop& loop = loop_;  // this task may be deleted below
  finish_part();
  end_part(runner);
  if (loop.counts_waiting_iterations() && this != loop.first_task_.get()) loop.run().waiting_iterations.remove();
  if (items_done_ != 0) {
    Cost& cost = runner.costs()[loop.node().cost];
    const Ticks lowest = (cost.get() / 2) + 1;  // as in measure(), the estimate falls by degrees
    cost.set(static_cast<std::uint32_t>(std::clamp<Ticks>(spent_ticks_ / items_done_, lowest, UINT32_MAX)));
  }
  if (!failure_.is_null()) {
    next_failed_ = loop.failed_.exchange(this, relaxed);
  } else if (this != loop.first_task_.get()) {
    delete this;
  }
  if (!loop.forked_.load(relaxed)) return loop.finish(runner);
  loop.room_for_tasks_.fetch_add(1, std::memory_order_release);  // Release: see add_task().
  loop.ranges_may_change_.store(true, relaxed);
  return loop.run().join(loop.running_) ? loop.finish(runner) : nullptr;
}

}  // namespace cellflow::detail
