#include "runtime/nodes/forked_block.hpp"

#include <new>
#include <utility>

#include "runtime/nodes/fork_thresholds.hpp"
#include "runtime/nodes/fork_times.hpp"

namespace cellflow::detail {
namespace {

Weight weight_of_strand(Ticks ticks) noexcept {
  if (ticks > long_strand) return Weight::long_lasting;
  return ticks > heavy_strand ? Weight::brief : Weight::cheap;
}

}  // namespace

ForkedBlock::ForkedBlock(BlockRun& block)
    : block_(block),
      strands_(block.block().strands),
      threads_(block.run().threads),
      progress_(strands_.size()),
      is_traced_(block.run().spans != nullptr && !block.block().waits && block.parent_span() != 0 &&
                 block.block().owner != no_node) {}

// Relaxed: every StrandTask has left, and the join counter has ordered that.
ForkedBlock::~ForkedBlock() { delete spare_.load(std::memory_order_relaxed); }

// Acquire and release, here and in recycle(): the spare task passes from one thread to another.
ForkedBlock::StrandTask* ForkedBlock::new_task() noexcept {
  StrandTask* spare = spare_.exchange(nullptr, std::memory_order_acq_rel);
  return spare != nullptr ? spare : new (std::nothrow) StrandTask(*this);
}

void ForkedBlock::recycle(StrandTask* task) noexcept { delete spare_.exchange(task, std::memory_order_acq_rel); }

Task* ForkedBlock::start(TaskRunner& runner) noexcept {
  costs_ = runner.costs() + block_.block().first_cost;
  forks_ = block_weight(costs_).get() != Weight::cheap || block_.block().recurses;
  running_.reset(1);
  heavy_ticks_.store(0, std::memory_order_relaxed);  // Relaxed: see leave().
  for (std::size_t strand = 0; strand < strands_.size(); ++strand)
    progress_[strand].waiting.reset(strands_[strand].predecessors);
  for (const std::uint32_t strand : block_.block().first_strands) first_.take(runner, strand);
  first_.share(runner);
  return &first_;
}

void ForkedBlock::StrandTask::push(Stack& stack, std::uint32_t strand) noexcept {
  owner_.progress_[strand].below = stack.top;
  stack.top = strand;
  ++stack.size;
}

std::uint32_t ForkedBlock::StrandTask::pop(Stack& stack) noexcept {
  const std::uint32_t strand = stack.top;
  stack.top = owner_.progress_[strand].below;
  --stack.size;
  return strand;
}

void ForkedBlock::StrandTask::spawn(TaskRunner& runner, StrandTask& other) noexcept {
  owner_.block_.run().fork(owner_.running_);
  runner.spawn(other);
  strand_start_ = 0;  // the time spent spawning must not count towards the next strand
}

void ForkedBlock::StrandTask::give_away(TaskRunner& runner, std::uint32_t strand) noexcept {
  StrandTask* other = owner_.new_task();
  if (other == nullptr) {
    push(cheap_, strand);
    return;
  }
  other->long_ = strand;
  spawn(runner, *other);
}

// A StrandTask that is waiting holds no thread. So in a block that can wait, the number of StrandTasks does not tell
// whether a thread is idle, and a brief strand is treated as a long one.
void ForkedBlock::StrandTask::take(TaskRunner& runner, std::uint32_t strand) noexcept {
  Weight weight = owner_.forks_ ? owner_.strand_weight(strand).get() : Weight::cheap;
  if (owner_.strands_[strand].recurses) weight = Weight::long_lasting;
  if (weight == Weight::cheap && !owner_.strands_[strand].waits) {
    push(cheap_, strand);
  } else if (weight == Weight::brief && !owner_.block_.block().waits) {
    push(brief_, strand);
  } else if (long_ != none) {
    give_away(runner, strand);
  } else {
    long_ = strand;
  }
}

void ForkedBlock::StrandTask::share(TaskRunner& runner) noexcept {
  if (brief_.size != 0 && long_ != none) {
    give_away(runner, long_);
    long_ = none;
  }
  while (brief_.size > 1 && owner_.running_.expected() < owner_.threads_) {
    StrandTask* other = owner_.new_task();
    if (other == nullptr) return;
    // This task keeps the upper half of the stack, and the other takes the lower half.
    other->brief_ = brief_;
    brief_.size -= brief_.size / 2;
    for (std::uint32_t kept = 0; kept < brief_.size; ++kept) other->pop(other->brief_);
    spawn(runner, *other);
  }
}

bool ForkedBlock::StrandTask::pick_next() noexcept {
  if (cheap_.size != 0) {
    current_ = pop(cheap_);
  } else if (brief_.size != 0) {
    current_ = pop(brief_);
  } else {
    current_ = long_;
    long_ = none;
  }
  if (current_ == none) return false;
  next_step_ = owner_.strands_[current_].first_step;
  if (strand_start_ == 0) strand_start_ = ticks_now();
  return true;
}

void ForkedBlock::StrandTask::finish_strand(TaskRunner& runner) noexcept {
  const Ticks now = ticks_now();
  const Ticks ticks = ticks_between(strand_start_, now);
  strand_start_ = now;
  const std::uint32_t finished = std::exchange(current_, none);
  owner_.strand_weight(finished).observe(weight_of_strand(ticks));
  if (ticks > heavy_strand) heavy_ticks_ += ticks;

  const Strand& strand = owner_.strands_[finished];
  for (std::uint32_t edge = strand.first_successor; edge != strand.end_successor; ++edge) {
    const std::uint32_t next = owner_.block_.block().successors[edge];
    if (owner_.strands_[next].predecessors == 1 || owner_.progress_[next].waiting.arrive()) take(runner, next);
  }
  if (brief_.size != 0) share(runner);
}

// The first task's time is inside the span of the node around the block already. That of any other comes on top.
void ForkedBlock::StrandTask::trace_own_time(TaskRunner& runner) noexcept {
  const BlockRun& block = owner_.block_;
  const std::int64_t now = trace_time(block.run());
  if (this == &owner_.first_) {
    owner_.first_left_ns_ = now;
  } else {
    trace_correction(block.run(), runner, block.block().owner, now - std::exchange(start_ns_, 0));
  }
}

Task* ForkedBlock::StrandTask::resume(TaskRunner& runner) noexcept {
  if (owner_.is_traced_ && start_ns_ == 0) start_ns_ = trace_time(owner_.block_.run());
  if (current_ == none) {
    strand_start_ = 0;
    if (brief_.size > 1) share(runner);
  }
  while (current_ != none || pick_next()) {
    if (Task* inner = owner_.block_.advance(runner, next_step_, owner_.strands_[current_].end_step, *this))
      return inner;
    finish_strand(runner);
    if (runner.should_yield() && (cheap_.size != 0 || brief_.size != 0 || long_ != none)) return runner.yield(*this);
  }
  ForkedBlock& owner = owner_;  // recycle() may delete this task
  const Ticks heavy_ticks = std::exchange(heavy_ticks_, 0);
  if (owner.is_traced_) trace_own_time(runner);
  const bool is_first = this == &owner.first_;
  if (!is_first) owner.recycle(this);
  Task* const parent = owner.leave(heavy_ticks);
  if (parent != nullptr && owner.is_traced_ && !is_first) {
    // The time from the first task's end until now was a wait.
    const BlockRun& block = owner.block_;
    trace_correction(block.run(), runner, block.block().owner, owner.first_left_ns_ - trace_time(block.run()));
  }
  return parent;
}

// The block counts as worth forking only if its heavy strands add up to enough. Among many strands a few always look
// heavy, because of an interrupt or a cold cache.
Task* ForkedBlock::leave(Ticks heavy_ticks) noexcept {
  // Relaxed, here and below: the join counter orders the sum.
  if (heavy_ticks != 0) heavy_ticks_.fetch_add(heavy_ticks, std::memory_order_relaxed);
  if (!block_.run().join(running_)) return nullptr;
  const bool pays = heavy_ticks_.load(std::memory_order_relaxed) > worth_forking_block(strands_.size());
  block_weight(costs_).observe(pays ? Weight::brief : Weight::cheap);
  const bool forks_next_time = block_weight(costs_).get() != Weight::cheap || block_.block().waits;
  until_sample(costs_).set(forks_next_time ? 0 : executions_between_samples);
  return block_.parent();
}

}  // namespace cellflow::detail
