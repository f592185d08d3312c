#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "runtime/executor/cost.hpp"
#include "runtime/executor/ticks.hpp"
#include "runtime/nodes/block_run.hpp"
#include "runtime/threads/join_counter.hpp"

namespace cellflow::detail {

enum class Weight : std::uint8_t { cheap, brief, long_lasting };

// Reads a Cost as the Weight of some work. Work that has not been measured counts as long lasting. A higher Weight is
// believed at once, and a lower one only after it has been seen several times in a row.
class WeightEstimate {
 public:
  explicit WeightEstimate(Cost& cost) noexcept : cost_(cost) {}

  Weight get() const noexcept {
    const std::uint32_t word = cost_.get();
    if (word == 0) return Weight::long_lasting;
    return static_cast<Weight>((word + times_to_forget - 2) / times_to_forget);
  }

  void observe(Weight seen) const noexcept {
    const std::uint32_t for_seen = (static_cast<std::uint32_t>(seen) * times_to_forget) + 2;
    cost_.set(std::max(for_seen, cost_.get()) - 1);
  }

 private:
  static constexpr std::uint32_t times_to_forget = 4;

  Cost& cost_;
};

// Runs a block's strands as their predecessors finish, and times each of them. The times decide whether the block's
// next execution forks at all, and what a StrandTask does with a strand that it has made ready:
//
//   cheap  It runs the strand itself.
//   brief  It keeps the strand. While there are fewer StrandTasks than threads, it gives half of its brief strands to
//          a new one.
//   long   It keeps one such strand if it has no brief ones, and spawns a StrandTask for each of the others. A strand
//          that can wait, or holds a recursion, counts as long.
//
// Threads:  the StrandTasks, each on one thread at a time. The last to finish resumes the block's parent.
// Progress: wait-free, apart from spawning.
class ForkedBlock {
 public:
  explicit ForkedBlock(BlockRun& block);
  ForkedBlock(const ForkedBlock&) = delete;
  ForkedBlock& operator=(const ForkedBlock&) = delete;
  ~ForkedBlock();

  Task* start(TaskRunner& runner) noexcept;

  // A thread's Costs for a block start with these two: how many more times the block runs in line before it is timed
  // again, and the weight of the block as a whole. The weights of its strands follow.
  static Cost& until_sample(Cost* costs) noexcept { return costs[0]; }
  static WeightEstimate block_weight(Cost* costs) noexcept { return WeightEstimate(costs[1]); }

 private:
  static constexpr std::uint32_t none = UINT32_MAX;

  struct Progress {
    JoinCounter waiting;         // for the strand's predecessors
    std::uint32_t below = none;  // the next strand in the Stack that holds this one
  };

  // Strands that are ready, linked through Progress::below.
  struct Stack {
    std::uint32_t top = none;
    std::uint32_t size = 0;
  };

  // Runs ready strands one after another. Every one but the first recycles itself when it has none left.
  class alignas(cache_line) StrandTask final : public Task {
   public:
    explicit StrandTask(ForkedBlock& owner) noexcept : owner_(owner) {}

    void take(TaskRunner& runner, std::uint32_t strand) noexcept;
    void share(TaskRunner& runner) noexcept;
    Task* resume(TaskRunner& runner) noexcept override;

   private:
    void push(Stack& stack, std::uint32_t strand) noexcept;
    std::uint32_t pop(Stack& stack) noexcept;
    void give_away(TaskRunner& runner, std::uint32_t strand) noexcept;
    void spawn(TaskRunner& runner, StrandTask& other) noexcept;
    bool pick_next() noexcept;
    void finish_strand(TaskRunner& runner) noexcept;
    void trace_own_time(TaskRunner& runner) noexcept;

    ForkedBlock& owner_;
    std::uint32_t current_ = none;
    std::uint32_t next_step_ = 0;
    Stack cheap_;
    Stack brief_;
    std::uint32_t long_ = none;
    Ticks strand_start_ = 0;  // 0 if the clock has to be read again
    Ticks heavy_ticks_ = 0;
    std::int64_t start_ns_ = 0;  // is set if this task's time is traced
  };

  StrandTask* new_task() noexcept;  // returns null if there is no memory
  void recycle(StrandTask* task) noexcept;
  Task* leave(Ticks heavy_ticks) noexcept;
  WeightEstimate strand_weight(std::uint32_t strand) const noexcept { return WeightEstimate(costs_[2 + strand]); }

  BlockRun& block_;
  const std::vector<Strand>& strands_;
  const std::size_t threads_;
  std::vector<Progress> progress_;
  Cost* costs_ = nullptr;  // those of the thread that started the block
  bool forks_ = false;     // false while a cheap block is only being timed
  StrandTask first_{*this};

  // Whether the node around the block is told how long its threads have worked.
  const bool is_traced_;
  std::int64_t first_left_ns_ = 0;  // the join counter orders its write before its read

  alignas(cache_line) JoinCounter running_;
  Atomic<Ticks> heavy_ticks_{0};
  Atomic<StrandTask*> spare_{nullptr};  // kept so that a diamond in a loop forks without allocating
};

}  // namespace cellflow::detail
