#include "runtime/nodes/forked_block.hpp"

#include "runtime/host/run.hpp"

namespace cellflow::detail {

ForkedBlock::ForkedBlock(BlockRun& block)
    : block_(block), strands_(block.block().strands), threads_(block.run().threads()), progress_(strands_.size()) {}

ForkedBlock::~ForkedBlock() { delete spare_.load(std::memory_order_relaxed); }  // Relaxed: all walkers have left.

// Acquire and release, in both: the walker passes from one thread to another.
ForkedBlock::StrandTask* ForkedBlock::hire() noexcept {
  StrandTask* spare = spare_.exchange(nullptr, std::memory_order_acq_rel);
  return spare != nullptr ? spare : new (std::nothrow) StrandTask(*this);
}

void ForkedBlock::retire(StrandTask* walker) noexcept { delete spare_.exchange(walker, std::memory_order_acq_rel); }

Task* ForkedBlock::start(TaskRunner& worker) noexcept {
  costs_ = worker.costs() + block_.block().first_cost;
  forks_ = verdict(costs_).weight() != Weight::cheap;
  walking_.reset(1);
  heavy_ticks_.store(0, std::memory_order_relaxed);  // Relaxed: see leave().
  for (std::size_t strand = 0; strand < strands_.size(); ++strand)
    progress_[strand].waiting.reset(strands_[strand].predecessors);
  for (const std::uint32_t strand : block_.block().first_strands) first_.take(worker, strand);
  first_.share(worker);
  return &first_;
}

void ForkedBlock::StrandTask::push(Stack& stack, std::uint32_t strand) noexcept {
  owner_.progress_[strand].below = std::exchange(stack.top, strand);
  ++stack.size;
}

std::uint32_t ForkedBlock::StrandTask::pop(Stack& stack) noexcept {
  --stack.size;
  return std::exchange(stack.top, owner_.progress_[stack.top].below);
}

void ForkedBlock::StrandTask::spawn(TaskRunner& worker, StrandTask& other) noexcept {
  owner_.walking_.expect_another();
  worker.spawn(other);
  strand_start_ = 0;  // spawning is not the next strand's cost
}

void ForkedBlock::StrandTask::give_away(TaskRunner& worker, std::uint32_t strand) noexcept {
  StrandTask* other = owner_.hire();
  if (other == nullptr) return push(cheap_, strand);
  other->long_ = strand;
  spawn(worker, *other);
}

// A walker that is waiting has no thread, so in a block that can wait their number says nothing.
void ForkedBlock::StrandTask::take(TaskRunner& worker, std::uint32_t strand) noexcept {
  const Weight weight = owner_.forks_ ? owner_.cost_of(strand).weight() : Weight::cheap;
  if (weight == Weight::cheap && !owner_.strands_[strand].waits) return push(cheap_, strand);
  if (weight == Weight::brief && !owner_.block_.block().waits) return push(brief_, strand);
  if (long_ != none) return give_away(worker, strand);
  long_ = strand;
}

void ForkedBlock::StrandTask::share(TaskRunner& worker) noexcept {
  if (brief_.size != 0 && long_ != none) give_away(worker, std::exchange(long_, none));
  while (brief_.size > 1 && owner_.walking_.expected() < owner_.threads_) {
    StrandTask* other = owner_.hire();
    if (other == nullptr) return;
    other->brief_ = brief_;
    brief_.size -= brief_.size / 2;
    for (std::uint32_t kept = 0; kept < brief_.size; ++kept) other->pop(other->brief_);
    spawn(worker, *other);
  }
}

bool ForkedBlock::StrandTask::pick_next() noexcept {
  current_ = cheap_.size != 0 ? pop(cheap_) : brief_.size != 0 ? pop(brief_) : std::exchange(long_, none);
  if (current_ == none) return false;
  next_step_ = owner_.strands_[current_].first_step;
  if (strand_start_ == 0) strand_start_ = ticks_now();
  return true;
}

void ForkedBlock::StrandTask::finish_strand(TaskRunner& worker) noexcept {
  const Ticks now = ticks_now();
  const Ticks ticks = ticks_between(std::exchange(strand_start_, now), now);
  const std::uint32_t finished = std::exchange(current_, none);
  owner_.cost_of(finished).observe(ticks > long_strand    ? Weight::long_lasting
                                   : ticks > heavy_strand ? Weight::brief
                                                          : Weight::cheap);
  if (ticks > heavy_strand) heavy_ticks_ += ticks;

  const Strand& strand = owner_.strands_[finished];
  for (std::uint32_t edge = strand.first_successor; edge != strand.end_successor; ++edge) {
    const std::uint32_t next = owner_.block_.block().successors[edge];
    if (owner_.strands_[next].predecessors == 1 || owner_.progress_[next].waiting.arrive()) take(worker, next);
  }
  if (brief_.size != 0) share(worker);
}

Task* ForkedBlock::StrandTask::resume(TaskRunner& worker) noexcept {
  if (current_ == none) {
    strand_start_ = 0;
    if (brief_.size > 1) share(worker);
    if (worker.must_yield()) return this;
  }
  while (current_ != none || pick_next()) {
    if (Task* inner = owner_.block_.advance(worker, next_step_, owner_.strands_[current_].end_step, *this))
      return inner;
    finish_strand(worker);
    if (worker.must_yield()) return this;
    if (worker.slice_is_over() && (cheap_.size != 0 || brief_.size != 0 || long_ != none))
      return worker.step_aside(*this);
  }
  ForkedBlock& owner = owner_;
  const Ticks heavy_ticks = std::exchange(heavy_ticks_, 0);
  if (this != &owner.first_) owner.retire(this);
  return owner.leave(heavy_ticks);
}

// Among many strands, some always look heavy, because of an interrupt or a cold cache.
Task* ForkedBlock::leave(Ticks heavy_ticks) noexcept {
  // Relaxed, here and below: the join counter orders the sum.
  if (heavy_ticks != 0) heavy_ticks_.fetch_add(heavy_ticks, std::memory_order_relaxed);
  if (!walking_.arrive()) return nullptr;
  const bool pays = heavy_ticks_.load(std::memory_order_relaxed) > worth_forking_block(strands_.size());
  verdict(costs_).observe(pays ? Weight::brief : Weight::cheap);
  until_sample(costs_).set(
      verdict(costs_).weight() != Weight::cheap || block_.block().waits ? 0 : executions_between_samples);
  return block_.parent();
}

}  // namespace cellflow::detail
