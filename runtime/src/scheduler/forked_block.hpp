#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/block_run.hpp"
#include "scheduler/cost.hpp"
#include "scheduler/join_counter.hpp"

namespace cellflow::detail {

// Runs a block's strands as their predecessors finish, and times each. A walker runs the cheap strands that it makes
// ready, then one heavy one, and spawns a new walker for every other heavy one. The times decide which strands are
// heavy next time, and whether the block needs any of this. A strand that can wait always counts as heavy.
//
// Threads:  the walkers, each on one thread at a time. The last to finish resumes the block's parent.
// Progress: wait-free, apart from spawning.
class ForkedBlock {
 public:
  explicit ForkedBlock(BlockRun& block);

  Task* start(Worker& worker) noexcept;

 private:
  static constexpr std::uint32_t none = UINT32_MAX;

  // A strand's counter, and the walker that starts at the strand if one has to.
  class Walker final : public Task {
   public:
    Task* resume(Worker& worker) noexcept override;

   private:
    friend class ForkedBlock;

    void reset(std::uint32_t heavy) noexcept;
    void take(Worker& worker, std::uint32_t strand) noexcept;
    bool pick_next() noexcept;
    void finish_strand(Worker& worker) noexcept;

    ForkedBlock* owner_ = nullptr;

    // The strand's.
    JoinCounter waiting_;
    std::uint32_t next_cheap_ = none;

    // The walker's.
    std::uint32_t current_ = none;
    std::uint32_t next_step_ = 0;
    std::uint32_t cheap_ = none;  // a stack through next_cheap_
    std::uint32_t heavy_ = none;
    Ticks strand_start_ = 0;
    Ticks heavy_ticks_ = 0;
  };

  Task* leave(Ticks heavy_ticks) noexcept;
  Cost& until_sample() const noexcept { return costs_[0]; }
  Cost& verdict() const noexcept { return costs_[1]; }
  Cost& cost_of(std::uint32_t strand) const noexcept { return costs_[2 + strand]; }

  BlockRun& block_;
  const std::vector<Strand>& strands_;
  std::vector<Walker> walkers_;
  Cost* costs_ = nullptr;  // those of the thread that started the block
  bool forks_ = false;     // false while a cheap block is only being sampled

  alignas(cache_line) JoinCounter walking_;
  Atomic<Ticks> heavy_ticks_{0};
};

}  // namespace cellflow::detail
