#include "runtime/nodes/map.hpp"

#include <cstring>
#include <utility>
#include <vector>

namespace cellflow::detail {
namespace {

class MapRangeTask final : public ParallelLoop::RangeTask {
 public:
  explicit MapRangeTask(MapLoop& map) noexcept : RangeTask(map), map_(map), results_(map.results()), stop_(map.stop()) {
    const std::vector<Operand>& yields = map.block(0).results;
    if (yields.size() == 1) {
      only_result_ = yields[0];
      only_list_ = &results_.first();
    }
  }

 private:
  // The Body is made when the task first has work, so a task that is never needed costs little.
  struct alignas(cache_line) Body {
    Body(const MapLoop& map, std::size_t lists)
        : iteration(map.run(), map.compound(), map.outer_view(), &map),
          block(map.run(), map.block(0), iteration.view()),
          yielded(lists) {}

    Iteration iteration;
    BlockRun block;
    std::vector<Value> yielded;
  };

  Task* work(TaskRunner& runner) noexcept override {
    try {
      if (suspended_) {
        suspended_ = false;
        collect();
      }
      if (has_next(runner)) attach();
      while (has_next(runner)) {
        if (stop_.stopped()) [[unlikely]] {
          give_up(map_.cancellation());
          break;
        }
        body_->iteration.enter(position());
        if (Task* inner = body_->block.start(runner, *this, map_.span_id())) {
          suspended_ = true;
          return inner;
        }
        collect();
      }
    } catch (...) {
      if (body_) body_->iteration.leave_after_failure();
      give_up(
          detail::current_failure(map_.run().plan, map_.index(), body_ ? body_->iteration.view() : map_.outer_view()));
    }
    return nullptr;
  }

  void attach() {
    if (attached_) return;
    if (!body_) body_ = std::make_unique<Body>(map_, results_.lists());
    body_->iteration.attach(map_.part());
    if (only_list_ != nullptr) words_ = only_list_->words();
    attached_ = true;
  }

  [[gnu::always_inline]] void collect() {
    Body& body = *body_;
    if (body.block.failed()) [[unlikely]] {
      collect_failure();
      return;
    }
    if (only_list_ == nullptr) {
      collect_all();
      return;
    }
    const Value& result = only_result_.in(body.iteration.view().levels);
    if (words_ != nullptr) {
      const std::uint64_t bits = ValueAccess::bits(result);
      std::memcpy(words_ + (position() * sizeof bits), &bits, sizeof bits);
      body.iteration.leave();
    } else {
      Value value = result;
      body.iteration.leave();
      only_list_->put(position(), std::move(value));
    }
    next_index();
  }

  // A map_collect whose body yields nothing still has a list of outcomes. That list gets nulls.
  [[gnu::noinline]] void collect_all() {
    for (std::size_t i = 0; i < body_->block.block().results.size(); ++i) body_->yielded[i] = body_->block.result(i);
    body_->iteration.leave();
    results_.put(position(), body_->yielded);
    next_index();
  }

  [[gnu::noinline]] void collect_failure() {
    Value failure = body_->block.first_failure();
    body_->iteration.leave_after_failure();
    const auto& details = read<Failure>(failure);
    if (details.kind() == Failure::Kind::paused) {
      pause_here(std::move(failure));
    } else if (details.kind() == Failure::Kind::failed && results_.put_failure(position(), details)) {
      if (Recorder* recorder = map_.run().recorder) recorder->note_collected_failure();
      next_index();
    } else {
      give_up(std::move(failure));
    }
  }

  void finish_part() noexcept override {
    if (attached_) body_->iteration.detach();
    attached_ = false;
  }

  const MapLoop& map_;
  LoopResults& results_;
  const StopState& stop_;
  std::unique_ptr<Body> body_;
  ListWriter* only_list_ = nullptr;  // set if the body yields exactly one value, only_result_
  Operand only_result_;
  std::byte* words_ = nullptr;  // that list's items, if they are plain numbers
  bool attached_ = false;
  bool suspended_ = false;
};

}  // namespace

std::size_t MapLoop::set_up() {
  const std::size_t size = list_size();
  results_.resize(size);
  return size;
}

std::unique_ptr<ParallelLoop::RangeTask> MapLoop::make_range_task() { return std::make_unique<MapRangeTask>(*this); }

void MapLoop::publish_results() {
  const std::span<Value> lists = results_.finish();
  for (std::size_t i = 0; i < lists.size(); ++i) publish(i, std::move(lists[i]));
}

std::unique_ptr<CompoundTask> make_map(BlockRun& outer, std::uint32_t node) {
  return std::make_unique<MapLoop>(outer, node);
}

}  // namespace cellflow::detail
