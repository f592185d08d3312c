// The parallel reduce. A list of n items is cut into groups of ceil(sqrt(n)), and at least 8. Groups are folded in
// parallel and their results in order, so the grouping never depends on the threads or on timing.
#include <cmath>

#include "runtime/nodes/parallel_loop.hpp"

namespace cellflow::detail {
namespace {

class Reduce final : public ParallelLoop {
 public:
  using ParallelLoop::ParallelLoop;

 private:
  static constexpr std::size_t smallest_group = 8;

  class GroupRangeTask final : public RangeTask {
   public:
    explicit GroupRangeTask(Reduce& reduce) noexcept : RangeTask(reduce), reduce_(reduce) {}

   private:
    Task* work(TaskRunner& runner) noexcept override {
      try {
        while (has_next(runner) && !reduce_.stop().stopped()) {
          reduce_.fold(position());
          next_index();
        }
        if (has_next(runner)) give_up(reduce_.cancellation());
      } catch (...) {
        give_up(reduce_.current_failure());
      }
      return nullptr;
    }

    Reduce& reduce_;
  };

  std::size_t set_up() override {
    items_ = list_size();
    group_size_ = std::max(smallest_group, static_cast<std::size_t>(std::ceil(std::sqrt(static_cast<double>(items_)))));
    groups_.resize((items_ + group_size_ - 1) / group_size_);
    return groups_.size();
  }

  std::unique_ptr<RangeTask> make_range_task() override { return std::make_unique<GroupRangeTask>(*this); }

  void fold(std::size_t group) {
    const Value& list = compound().lists[0].list.in(outer_view().levels);
    groups_[group] = compound().reducer->fold(list, group * group_size_, std::min(items_, (group + 1) * group_size_));
  }

  void publish_results() override {
    Value total = compound().reducer->combine(compound().starts[0].in(outer_view().levels), groups_);
    if (Recorder* recorder = run().recorder) recorder->record(index(), outer_view(), {&total, 1});
    publish(0, std::move(total));
    groups_.clear();
  }

  void discard_results() noexcept override { groups_.clear(); }

  std::size_t items_ = 0;
  std::size_t group_size_ = smallest_group;
  std::vector<Value> groups_;
};

}  // namespace

std::unique_ptr<CompoundTask> make_reduce(BlockRun& outer, std::uint32_t node) {
  return std::make_unique<Reduce>(outer, node);
}

}  // namespace cellflow::detail
