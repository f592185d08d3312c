#pragma once

#include <cstdint>
#include <vector>

#include "runtime/executor/cost.hpp"
#include "runtime/nodes/block_run.hpp"
#include "runtime/threads/join_counter.hpp"

namespace cellflow::detail {

// Runs a block's strands as their predecessors finish, and times each. The times say how a walker treats a strand that
// it makes ready next time, and whether the block needs any of this:
//
//   cheap  It runs the strand itself.
//   brief  It keeps the strand, but gives half of those that it has to a new walker while there are fewer than threads.
//   long   It keeps one if it has no brief ones, and spawns a walker for every other. A strand that can wait is long.
//
// Threads:  the walkers, each on one thread at a time. The last to finish resumes the block's parent.
// Progress: wait-free, apart from spawning.
class ForkedBlock {
 public:
  explicit ForkedBlock(BlockRun& block);
  ForkedBlock(const ForkedBlock&) = delete;
  ForkedBlock& operator=(const ForkedBlock&) = delete;
  ~ForkedBlock();

  Task* start(TaskRunner& worker) noexcept;

  // Among a thread's costs of the block.
  static Cost& until_sample(Cost* costs) noexcept { return costs[0]; }
  static Cost& verdict(Cost* costs) noexcept { return costs[1]; }

 private:
  static constexpr std::uint32_t none = UINT32_MAX;

  struct Progress {
    JoinCounter waiting;
    std::uint32_t below = none;  // in the Stack of the walker that holds it
  };

  struct Stack {
    std::uint32_t top = none;
    std::uint32_t size = 0;
  };

  // All but the first retire themselves.
  class alignas(cache_line) StrandTask final : public Task {
   public:
    explicit StrandTask(ForkedBlock& owner) noexcept : owner_(owner) {}

    void take(TaskRunner& worker, std::uint32_t strand) noexcept;
    void share(TaskRunner& worker) noexcept;
    Task* resume(TaskRunner& worker) noexcept override;

   private:
    void push(Stack& stack, std::uint32_t strand) noexcept;
    std::uint32_t pop(Stack& stack) noexcept;
    void give_away(TaskRunner& worker, std::uint32_t strand) noexcept;
    void spawn(TaskRunner& worker, StrandTask& other) noexcept;
    bool pick_next() noexcept;
    void finish_strand(TaskRunner& worker) noexcept;

    ForkedBlock& owner_;
    std::uint32_t current_ = none;
    std::uint32_t next_step_ = 0;
    Stack cheap_;
    Stack brief_;
    std::uint32_t long_ = none;
    Ticks strand_start_ = 0;  // 0 if the clock has to be read again
    Ticks heavy_ticks_ = 0;
  };

  StrandTask* hire() noexcept;  // null if there is no memory
  void retire(StrandTask* walker) noexcept;
  Task* leave(Ticks heavy_ticks) noexcept;
  Cost& cost_of(std::uint32_t strand) const noexcept { return costs_[2 + strand]; }

  BlockRun& block_;
  const std::vector<Strand>& strands_;
  const std::size_t threads_;
  std::vector<Progress> progress_;
  Cost* costs_ = nullptr;  // those of the thread that started the block
  bool forks_ = false;     // false while a cheap block is only being sampled
  StrandTask first_{*this};

  alignas(cache_line) JoinCounter walking_;
  Atomic<Ticks> heavy_ticks_{0};
  Atomic<StrandTask*> spare_{nullptr};  // so that a diamond in a loop forks without allocating
};

}  // namespace cellflow::detail
