// Branches, and subgraphs, which are branches with one arm and no condition. Their blocks share the outer frame.
#include <memory>
#include <vector>

#include "runtime/nodes/compound_task.hpp"

namespace cellflow::detail {
namespace {

class Branch final : public CompoundTask {
 public:
  // Conditions and arms alternate, and a last block with no partner is the arm of otherwise().
  Branch(BlockRun& outer, std::uint32_t node) : CompoundTask(outer, node), parts_(compound().blocks.size()) {
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      Part& part = parts_[i];
      part.block = &block(i);
      part.is_condition = i % 2 == 0 && i + 1 < parts_.size();
      if (part.is_condition) part.test = block(i).results[0];
      if (!block(i).steps.empty()) part.nodes = std::make_unique<BlockRun>(run(), block(i), outer_view());
    }
  }

  Task* start(TaskRunner& runner, Task& parent) noexcept override { return start_at_once(*this, runner, parent); }
  Task* resume(TaskRunner& runner) noexcept override { return proceed(runner); }

  [[gnu::always_inline]] Task* proceed(TaskRunner& runner) noexcept {
    // On any call but the first, the block at `at_` has just finished.
    bool must_start = begin();
    const Part* const end = parts_.data() + parts_.size();
    for (const Part* part = must_start ? parts_.data() : at_; part != end; must_start = true) {
      if (BlockRun* const nodes = part->nodes.get()) {
        at_ = part;
        Task* const inner = must_start ? nodes->start(runner, *this, span_id()) : nullptr;
        if (inner != nullptr) return inner;
        if (nodes->failed()) return fail(runner, nodes->first_failure());
      }
      if (!part->is_condition) return finish_arm(runner, *part->block);
      // A true condition leads to its arm, and a false one to the block after that arm.
      part += read<bool>(part->test.in(outer_view().levels)) ? 1 : 2;
    }
    return succeed(runner);
  }

 private:
  // A condition or an arm.
  struct Part {
    const Block* block = nullptr;
    std::unique_ptr<BlockRun> nodes;  // null if the block has none
    Operand test;
    bool is_condition = false;
  };

  [[gnu::always_inline]] Task* finish_arm(TaskRunner& runner, const Block& arm) noexcept {
    try {
      publish_results_of(arm, arm.results.size());
    } catch (...) {
      return fail(runner, current_failure());
    }
    return succeed(runner);
  }

  std::vector<Part> parts_;
  const Part* at_ = nullptr;
};

}  // namespace

std::unique_ptr<CompoundTask> make_branch(BlockRun& outer, std::uint32_t node) {
  return std::make_unique<Branch>(outer, node);
}

}  // namespace cellflow::detail
