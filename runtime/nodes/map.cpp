#include "runtime/nodes/map.hpp"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/nodes/fork_thresholds.hpp"
#include "runtime/nodes/tiled_range.hpp"

namespace cellflow::detail {
namespace {

// What work() returns when its task has been left at a gate, since null would mean that the range is done.
Task& no_task() noexcept {
  class NoTask final : public Task {
    Task* resume(TaskRunner& /*runner*/) noexcept override { return nullptr; }
  };
  static NoTask task;
  return task;
}

class MapRangeTask final : public ParallelLoop::RangeTask {
 public:
  explicit MapRangeTask(MapLoop& map) : RangeTask(map), map_(map), results_(map.results()), stop_(map.stop()) {
    if (map.compound().tile_form != TileForm::none) tiles_ = TiledRange::make(map);
    const std::vector<Operand>& yields = map.block(0).results;
    if (yields.size() == 1) {
      only_result_ = yields[0];
      only_list_ = &results_.writer(0);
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
      const bool is_tiled = map_.is_tiled();
      while (has_next(runner)) {
        if (stop_.stopped()) [[unlikely]] {
          note_failed_item(StageGate::Entry::cancelled);
          give_up(map_.cancellation());
          break;
        }
        if (is_tiled && advance_in_tile(runner)) continue;
        attach();
        body_->iteration.enter(position());
        if (Task* inner = body_->block.start(runner, *this, map_.span_id())) {
          suspended_ = true;
          return inner;
        }
        collect();
      }
    } catch (...) {
      if (attached_) body_->iteration.leave_after_failure();
      note_failed_item(StageGate::Entry::cancelled);
      give_up(detail::current_failure(map_.run().plan, map_.index(),
                                      attached_ ? body_->iteration.view() : map_.outer_view()));
    }
    return failed_item_ ? pass_stages(runner, *failed_item_) : nullptr;
  }

  // An item that has failed still has to go through the gates, or to close them, so that no later item waits for ever.
  // A loop with stages has ranges of one item, so nothing else runs in this task meanwhile.
  struct FailedItem {
    std::uint64_t index;
    StageGate::Entry for_later_items;
    std::size_t next_gate = 0;
  };

  void note_failed_item(StageGate::Entry for_later_items) noexcept {
    if (!map_.compound().stages.empty()) failed_item_ = {map_.part().first + position(), for_later_items};
  }

  Task* pass_stages(TaskRunner& runner, FailedItem& item) noexcept {
    const auto resume = [&](Task& waiting) { runner.spawn(waiting); };
    for (std::vector<StageGate>& gates = map_.gates().all(); item.next_gate < gates.size(); ++item.next_gate) {
      StageGate& gate = gates[item.next_gate];
      if (gate.has_left(item.index)) {
        if (item.for_later_items == StageGate::Entry::cancelled) gate.close(item.for_later_items, resume);
        continue;
      }
      const StageGate::Entry entry = gate.enter(item.index, *this);
      if (entry == StageGate::Entry::early) return &no_task();
      if (entry != StageGate::Entry::turn) continue;
      if (item.for_later_items != StageGate::Entry::turn) {
        gate.close(item.for_later_items, resume);
      } else if (Task* const next_item = gate.leave(item.index)) {
        resume(*next_item);
      }
    }
    failed_item_.reset();
    return nullptr;
  }

  // A range is long only if its indices have been cheap.
  bool is_worth_a_tile() const noexcept {
    const bool is_long = range_end() - position() >= std::min(fewest_tile_rows, map_.run().plan.tile_rows);
    // Relaxed: the flag is only a hint. Once it is set, indices run one by one, so that they can be given away.
    return is_long && !range_may_change().load(std::memory_order_relaxed);
  }

  // Returns false if the current index must run by itself.
  bool advance_in_tile(TaskRunner& runner) {
    if (!tiles_->has_begun(position()) && !is_worth_a_tile()) return false;
    TiledRange::Progress progress = tiles_->advance(runner, position(), range_end(), range_may_change());
    next_index(progress.finished);
    if (progress.failure.is_null()) return !progress.runs_alone;
    give_up(std::move(progress.failure));
    return true;
  }

  void take_over_from(const RangeTask& giver) noexcept override {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-static-cast-downcast): all the tasks of a map are of this class
    if (tiles_) tiles_->take_over_from(*static_cast<const MapRangeTask&>(giver).tiles_);
  }

  [[gnu::always_inline]] void attach() {
    if (!attached_) attach_body();
  }

  void attach_body() {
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
      note_failed_item(StageGate::Entry::paused);
      pause_here(std::move(failure));
    } else if (details.kind() == Failure::Kind::failed && results_.put_failure(position(), details)) {
      if (Recorder* recorder = map_.run().recorder) recorder->note_collected_failure();
      note_failed_item(StageGate::Entry::turn);
      next_index();
    } else {
      note_failed_item(StageGate::Entry::cancelled);
      give_up(std::move(failure));
    }
  }

  void finish_part() noexcept override {
    if (attached_) body_->iteration.detach();
    attached_ = false;
    if (tiles_) tiles_->forget();
  }

  const MapLoop& map_;
  LoopResults& results_;
  const StopState& stop_;
  std::unique_ptr<TiledRange> tiles_;  // null if the map never runs in tiles
  std::unique_ptr<Body> body_;
  ListWriter* only_list_ = nullptr;  // set if the body yields exactly one value, only_result_
  Operand only_result_;
  std::byte* words_ = nullptr;  // that list's items, if they are plain numbers
  std::optional<FailedItem> failed_item_;
  bool attached_ = false;
  bool suspended_ = false;
};

}  // namespace

std::size_t MapLoop::set_up() {
  const std::size_t size = list_size();
  results_.resize(size);
  own_gates_.open(*this, most_in_flight(size));
  is_tiled_ = run().allows_tiles(compound().tile_form) && !node().waits &&
              size >= std::min(shortest_tiled_map, run().plan.tile_rows);
  return size;
}

std::unique_ptr<ParallelLoop::RangeTask> MapLoop::make_range_task() { return std::make_unique<MapRangeTask>(*this); }

void MapLoop::publish_results() {
  own_gates_.release_values();
  if (compound().reshape == NodeBuilder::Reshape::filter)
    results_.writer(0).select_from(value_for(run(), node(), compound().lists[0].list, outer_view()));
  const std::span<Value> lists = results_.finish();
  for (std::size_t i = 0; i < lists.size(); ++i) publish(i, std::move(lists[i]));
}

std::unique_ptr<CompoundTask> make_map(BlockRun& outer, std::uint32_t node) {
  return std::make_unique<MapLoop>(outer, node);
}

}  // namespace cellflow::detail
