#include "runtime/nodes/parallel_loop.hpp"

#include <algorithm>

namespace cellflow::detail {
namespace {

constexpr auto relaxed = std::memory_order_relaxed;  // The reason stands with the members.

// A range is at most this many times the one before, since a few cheap items say little about the rest.
constexpr std::size_t range_growth = 8;

// A runner that is alone looks at the clock this often, in case the items turn heavy.
constexpr std::size_t longest_range_alone = 32;

// Whether `items` are more work than `threshold`, without a product that could overflow.
bool outweigh(std::size_t items, Ticks item_ticks, Ticks threshold) noexcept {
  Ticks total = 0;
  return __builtin_mul_overflow(items, item_ticks, &total) || total > threshold;
}

}  // namespace

Task* ParallelLoop::resume(TaskRunner& worker) noexcept {
  try {
    size_ = set_up();
    if (size_ != 0 && !first_runner_) first_runner_ = make_runner();
  } catch (...) {
    return conclude(worker, current_failure(), 0);
  }
  if (size_ == 0) return conclude(worker, {}, 0);

  const std::size_t cap = compound().map_options.concurrency;
  width_ = std::min({waits_ ? size_ : run().threads(), size_, cap != 0 ? cap : size_});
  in_ranges_ = width_ > 1 || (size_ > 1 && worker.gives_way());
  const std::size_t first_range = in_ranges_ ? 0 : size_;
  recruit_is_ready_.store(false, relaxed);
  unsettled_.store(false, relaxed);
  forked_.store(false, relaxed);
  limit_.store(size_, relaxed);
  free_seats_.store(width_ - 1, relaxed);
  cursor_.store(first_range, relaxed);
  running_.reset(1);
  first_runner_->assign(0, first_range, worker.costs()[node().cost].get());
  return first_runner_.get();
}

bool ParallelLoop::add_runner(TaskRunner& worker, std::size_t begin, std::size_t end, Ticks item_ticks) noexcept {
  std::size_t seats = free_seats_.load(relaxed);
  do {
    if (seats == 0) return false;
    // Acquire: pairs with leave(), so that under a cap the seat's last iteration precedes its next.
  } while (!free_seats_.compare_exchange_weak(seats, seats - 1, std::memory_order_acquire, relaxed));
  RangeTask* runner = nullptr;
  try {
    runner = make_runner().release();
  } catch (const std::bad_alloc&) {
    return false;  // the others do its work
  }
  runner->assign(begin, end, item_ticks);
  forked_.store(true, relaxed);
  running_.expect_another();
  worker.spawn(*runner);
  return true;
}

// Within the earliest kind.
Value ParallelLoop::take_lowest_failure() noexcept {
  Value lowest;
  std::pair lowest_rank(Failure::Kind::paused, SIZE_MAX);
  RangeTask* runner = failed_.load(relaxed);
  failed_.store(nullptr, relaxed);
  while (runner != nullptr) {
    RangeTask* failed = std::exchange(runner, runner->next_failed_);
    Value failure = std::move(failed->failure_);
    if (const std::pair rank(read<Failure>(failure).kind(), failed->failure_index_); rank < lowest_rank) {
      lowest = std::move(failure);
      lowest_rank = rank;
    }
    if (failed != first_runner_.get()) delete failed;
  }
  return lowest;
}

Task* ParallelLoop::finish(TaskRunner& worker) noexcept {
  return conclude(worker, take_lowest_failure(), limit_.load(relaxed));
}

Task* ParallelLoop::conclude(TaskRunner& worker, Value failure, std::size_t /*done*/) noexcept {
  if (failure.is_null()) {
    try {
      publish_results();
      return succeed(worker);
    } catch (...) {
      failure = current_failure();
    }
  }
  discard_results();
  return fail(worker, failure);
}

void ParallelLoop::RangeTask::assign(std::size_t begin, std::size_t end, Ticks item_ticks) noexcept {
  begin_ = next_ = begin;
  end_ = end;
  range_start_ = 0;
  item_ticks_ = item_ticks;
  spent_ticks_ = 0;
  items_done_ = 0;
  gave_up_ = false;
  started_ = false;
}

Task* ParallelLoop::RangeTask::resume(TaskRunner& worker) noexcept {
  const bool timed = loop_.in_ranges_;
  if (timed && range_start_ == 0) range_start_ = ticks_now();
  if (loop_.waits_ && !std::exchange(started_, true)) loop_.recruit_is_ready_.store(false, relaxed);
  for (;;) {
    if (Task* inner = work(worker)) return inner;
    if (!timed || gave_up_) break;
    const bool has_worked = next_ != begin_;
    measure();
    if (!claim()) break;
    loop_.waits_ ? recruit_for_waits(worker) : recruit(worker);
    if (worker.must_yield() || (has_worked && worker.slice_is_over())) {
      range_start_ = 0;
      return worker.must_yield() ? this : worker.step_aside(*this);
    }
  }
  return leave(worker);
}

void ParallelLoop::RangeTask::measure() noexcept {
  if (next_ == begin_) return;
  const Ticks now = ticks_now();
  const Ticks ticks = ticks_between(std::exchange(range_start_, now), now);
  spent_ticks_ += ticks;
  items_done_ += next_ - begin_;
  // Dear items are believed at once and cheap ones by degrees: a range that is too short costs little.
  item_ticks_ = std::max({ticks / (next_ - begin_), item_ticks_ / 2, Ticks{1}});
}

bool ParallelLoop::RangeTask::claim() noexcept {
  const std::size_t limit = loop_.limit_.load(relaxed);
  const std::size_t cursor = loop_.cursor_.load(relaxed);
  if (cursor >= limit) return false;
  std::size_t size = 1;
  if (next_ != begin_ && !loop_.waits_) {
    const std::size_t most = loop_.forked_.load(relaxed) ? (limit - cursor) / (2 * loop_.width_) : longest_range_alone;
    size = std::max<std::size_t>(1, std::min({range_target / item_ticks_, (next_ - begin_) * range_growth, most}));
  }
  begin_ = next_ = std::min(loop_.cursor_.fetch_add(size, relaxed), limit);
  end_ = std::min(begin_ + size, limit);
  return begin_ != end_;
}

// Two at a time, so that a wide machine fills in a logarithmic number of steps.
void ParallelLoop::RangeTask::recruit(TaskRunner& worker) noexcept {
  if (loop_.free_seats_.load(relaxed) == 0) return;
  const std::size_t unclaimed = loop_.size_ - std::min(loop_.size_, loop_.cursor_.load(relaxed));
  if (item_ticks_ != 0 && !outweigh(unclaimed, item_ticks_, worth_forking)) return;
  for (std::size_t i = 0; i < std::min<std::size_t>(2, unclaimed) && loop_.add_runner(worker, 0, 0, item_ticks_); ++i) {
    range_start_ = ticks_now();  // spawning is not the items' cost
  }
}

void ParallelLoop::RangeTask::recruit_for_waits(TaskRunner& worker) noexcept {
  if (end_ == loop_.size_ || loop_.free_seats_.load(relaxed) == 0) return;
  if (loop_.recruit_is_ready_.load(relaxed) || loop_.recruit_is_ready_.exchange(true, relaxed)) return;
  if (!loop_.is_rationed() || loop_.run().try_add_waiting_runner()) {
    if (loop_.add_runner(worker, 0, 0, 0)) return;
    if (loop_.is_rationed()) loop_.run().remove_waiting_runner();
  }
  loop_.recruit_is_ready_.store(false, relaxed);
}

void ParallelLoop::RangeTask::adjust_range(TaskRunner& worker) noexcept {
  end_ = std::max(next_, std::min(end_, loop_.limit_.load(relaxed)));
  const std::size_t half = (end_ - next_) / 2;
  if (half == 0 || loop_.free_seats_.load(relaxed) == 0 || !loop_.forked_.load(relaxed)) return;
  // Only by this range's own time: an estimate that a preemption has inflated would split it down to single items.
  if (next_ == begin_) return;
  const Ticks item_ticks = ticks_between(range_start_, ticks_now()) / (next_ - begin_);
  if (outweigh(half, item_ticks, worth_forking) && loop_.add_runner(worker, end_ - half, end_, item_ticks))
    end_ -= half;
}

void ParallelLoop::RangeTask::pause_here(Value failure) noexcept {
  if (failure_.is_null()) {
    failure_ = std::move(failure);
    failure_index_ = next_;
  }
  step();
}

void ParallelLoop::RangeTask::give_up(Value failure) noexcept {
  failure_ = std::move(failure);
  failure_index_ = next_;
  gave_up_ = true;
  end_ = next_;
  std::size_t limit = loop_.limit_.load(relaxed);
  while (next_ < limit && !loop_.limit_.compare_exchange_weak(limit, next_, relaxed)) {
  }
  loop_.unsettled_.store(true, relaxed);
}

Task* ParallelLoop::RangeTask::leave(TaskRunner& worker) noexcept {
  ParallelLoop& loop = loop_;
  rest();
  if (loop.is_rationed() && this != loop.first_runner_.get()) loop.run().remove_waiting_runner();
  if (items_done_ != 0) {
    Cost& cost = worker.costs()[loop.node().cost];
    cost.set(
        static_cast<std::uint32_t>(std::clamp<Ticks>(spent_ticks_ / items_done_, (cost.get() / 2) + 1, UINT32_MAX)));
  }
  if (!failure_.is_null()) {
    next_failed_ = loop.failed_.exchange(this, relaxed);
  } else if (this != loop.first_runner_.get()) {
    delete this;
  }
  if (!loop.forked_.load(relaxed)) return loop.finish(worker);
  loop.free_seats_.fetch_add(1, std::memory_order_release);  // Release: see add_runner().
  loop.unsettled_.store(true, relaxed);
  return loop.running_.arrive() ? loop.finish(worker) : nullptr;
}

}  // namespace cellflow::detail
