// Branches, and subgraphs, which are branches with one arm and no condition. Their blocks share the outer frame.
#include "runtime/nodes/compound_task.hpp"

namespace cellflow::detail {
namespace {

class Branch final : public CompoundTask {
 public:
  Branch(BlockRun& outer, std::uint32_t node) : CompoundTask(outer, node) {
    for (std::size_t i = 0; i < compound().blocks.size(); ++i) {
      blocks_.push_back(std::make_unique<BlockRun>(run(), block(i), outer_place()));
    }
  }

  Task* resume(TaskRunner& worker) noexcept override {
    bool block_finished = !begin();
    if (!block_finished) at_ = 0;
    for (; at_ < blocks_.size(); block_finished = false) {
      BlockRun& current = *blocks_[at_];
      if (!block_finished) {
        if (Task* inner = current.start(worker, *this, span_id())) return inner;
      }
      if (current.failed()) return fail(worker, current.first_failure());
      if (!at_condition()) {
        for (std::size_t i = 0; i < current.block().results.size(); ++i) publish(i, current.result(i));
        break;
      }
      at_ += read<bool>(current.result(0)) ? 1U : 2U;
    }
    return succeed(worker);
  }

 private:
  bool at_condition() const noexcept { return at_ % 2 == 0 && at_ + 1 < blocks_.size(); }

  std::vector<std::unique_ptr<BlockRun>> blocks_;
  std::size_t at_ = 0;
};

}  // namespace

std::unique_ptr<CompoundTask> make_branch(BlockRun& outer, std::uint32_t node) {
  return std::make_unique<Branch>(outer, node);
}

}  // namespace cellflow::detail
