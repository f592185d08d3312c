#include "scheduler/forked_block.hpp"

namespace cellflow::detail {

ForkedBlock::ForkedBlock(BlockRun& block) : block_(block), strands_(block.block().strands), walkers_(strands_.size()) {
  for (Walker& walker : walkers_) walker.owner_ = this;
}

Task* ForkedBlock::start(Worker& worker) noexcept {
  costs_ = worker.costs() + block_.block().first_cost;
  forks_ = verdict().heavy();
  walking_.reset(1);
  heavy_ticks_.store(0, std::memory_order_relaxed);  // Relaxed: see leave().
  for (std::size_t strand = 0; strand < strands_.size(); ++strand) {
    walkers_[strand].waiting_.reset(strands_[strand].predecessors);
  }
  // The first strand has no predecessor and is taken first, so it is never spawned, and its walker is free.
  Walker& first = walkers_[0];
  first.reset(none);
  for (std::uint32_t strand = 0; strand < strands_.size(); ++strand) {
    if (strands_[strand].predecessors == 0) first.take(worker, strand);
  }
  return &first;
}

void ForkedBlock::Walker::reset(std::uint32_t heavy) noexcept {
  current_ = none;
  cheap_ = none;
  heavy_ = heavy;
  heavy_ticks_ = 0;
}

void ForkedBlock::Walker::take(Worker& worker, std::uint32_t strand) noexcept {
  Walker& other = owner_->walkers_[strand];
  if (!owner_->strands_[strand].waits && (!owner_->forks_ || !owner_->cost_of(strand).heavy())) {
    other.next_cheap_ = std::exchange(cheap_, strand);
  } else if (heavy_ == none) {
    heavy_ = strand;
  } else {
    other.reset(strand);
    owner_->walking_.expect_another();
    worker.spawn(other);
  }
}

bool ForkedBlock::Walker::pick_next() noexcept {
  current_ = cheap_ != none ? std::exchange(cheap_, owner_->walkers_[cheap_].next_cheap_) : std::exchange(heavy_, none);
  if (current_ == none) return false;
  next_step_ = owner_->strands_[current_].first_step;
  strand_start_ = ticks_now();
  return true;
}

void ForkedBlock::Walker::finish_strand(Worker& worker) noexcept {
  const Ticks ticks = ticks_between(strand_start_, ticks_now());
  const std::uint32_t finished = std::exchange(current_, none);
  owner_->cost_of(finished).observe(ticks > heavy_strand);
  if (ticks > heavy_strand) heavy_ticks_ += ticks;

  const Strand& strand = owner_->strands_[finished];
  for (std::uint32_t edge = strand.first_successor; edge != strand.end_successor; ++edge) {
    const std::uint32_t next = owner_->block_.block().successors[edge];
    if (owner_->strands_[next].predecessors == 1 || owner_->walkers_[next].waiting_.arrive()) take(worker, next);
  }
}

Task* ForkedBlock::Walker::resume(Worker& worker) noexcept {
  while (current_ != none || pick_next()) {
    if (Task* inner = owner_->block_.advance(worker, next_step_, owner_->strands_[current_].end_step, *this))
      return inner;
    finish_strand(worker);
    if (worker.must_yield()) return this;
    if ((cheap_ != none || heavy_ != none) && worker.slice_is_over()) return worker.step_aside(*this);
  }
  return owner_->leave(heavy_ticks_);
}

Task* ForkedBlock::leave(Ticks heavy_ticks) noexcept {
  // Relaxed, here and below: the join counter orders the sum.
  if (heavy_ticks != 0) heavy_ticks_.fetch_add(heavy_ticks, std::memory_order_relaxed);
  if (!walking_.arrive()) return nullptr;
  verdict().observe(heavy_ticks_.load(std::memory_order_relaxed) > worth_forking);
  until_sample().set(verdict().heavy() || block_.block().waits ? 0 : executions_between_samples);
  return block_.parent();
}

}  // namespace cellflow::detail
