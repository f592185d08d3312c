// Branches, and subgraphs, which are branches with one arm and no condition. Their blocks share the outer frame.
#include "runtime/nodes/compound_task.hpp"

namespace cellflow::detail {
namespace {

class Branch final : public CompoundTask {
 public:
  Branch(BlockRun& outer, std::uint32_t node) : CompoundTask(outer, node) {
    for (std::size_t i = 0; i < compound().blocks.size(); ++i) {
      blocks_.push_back(std::make_unique<BlockRun>(run(), block(i), outer_view()));
    }
  }

  Task* resume(TaskRunner& runner) noexcept override {
    // On any resume() but the first, the block at `at_` has just finished.
    bool must_start = begin();
    if (must_start) at_ = 0;
    while (at_ < blocks_.size()) {
      BlockRun& current = *blocks_[at_];
      if (must_start) {
        if (Task* inner = current.start(runner, *this, span_id())) return inner;
      }
      must_start = true;
      if (current.failed()) return fail(runner, current.first_failure());
      if (!at_condition()) return finish_arm(runner, current.block());
      // A true condition leads to its arm, and a false one to the block after that arm.
      at_ += read<bool>(current.result(0)) ? 1U : 2U;
    }
    return succeed(runner);
  }

 private:
  Task* finish_arm(TaskRunner& runner, const Block& arm) noexcept {
    try {
      publish_results_of(arm, arm.results.size());
    } catch (...) {
      return fail(runner, current_failure());
    }
    return succeed(runner);
  }

  // Conditions and arms alternate, and a last block with no partner is the arm of otherwise().
  bool at_condition() const noexcept { return at_ % 2 == 0 && at_ + 1 < blocks_.size(); }

  std::vector<std::unique_ptr<BlockRun>> blocks_;
  std::size_t at_ = 0;
};

}  // namespace

std::unique_ptr<CompoundTask> make_branch(BlockRun& outer, std::uint32_t node) {
  return std::make_unique<Branch>(outer, node);
}

}  // namespace cellflow::detail
