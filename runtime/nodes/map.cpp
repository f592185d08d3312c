#include "runtime/nodes/map.hpp"

#include "runtime/durable/recorder.hpp"

namespace cellflow::detail {
namespace {

class MapRangeTask final : public ParallelLoop::RangeTask {
 public:
  explicit MapRangeTask(MapLoop& map) noexcept : RangeTask(map), map_(map), results_(map.results()), halt_(map.halt()) {
    if (const std::vector<Operand>& yields = map.block(0).results; yields.size() == 1) {
      only_result_ = yields[0];
      only_list_ = &results_.first();
    }
  }

 private:
  // Made by the thread that first works, so a runner that is never needed costs little.
  struct alignas(cache_line) Body {
    Body(const MapLoop& map, std::size_t lists)
        : iteration(map.run(), map.compound(), map.outer_place(), &map),
          block(map.run(), map.block(0), iteration.place()),
          yielded(lists) {}

    Iteration iteration;
    BlockRun block;
    std::vector<Value> yielded;
  };

  Task* work(TaskRunner& worker) noexcept override {
    try {
      if (std::exchange(suspended_, false)) collect();
      if (has_next(worker)) attach();
      while (has_next(worker)) {
        if (halt_.stopped()) [[unlikely]] {
          give_up(map_.cancellation());
          break;
        }
        body_->iteration.enter(position());
        if (Task* inner = body_->block.start(worker, *this, map_.span_id())) {
          suspended_ = true;
          return inner;
        }
        collect();
      }
    } catch (...) {
      if (body_) body_->iteration.leave_after_failure();
      give_up(detail::current_failure(map_.run().plan(), map_.index(),
                                      body_ ? body_->iteration.place() : map_.outer_place()));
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
    if (body.block.failed()) [[unlikely]]
      return collect_failure();
    if (only_list_ == nullptr) return collect_all();
    const Value& result = only_result_.in(body.iteration.place().levels);
    if (words_ != nullptr) {
      const std::uint64_t bits = ValueAccess::bits(result);
      std::memcpy(words_ + (position() * sizeof bits), &bits, sizeof bits);
      body.iteration.leave();
    } else {
      Value value = result;
      body.iteration.leave();
      only_list_->put(position(), std::move(value));
    }
    step();
  }

  // A body that yields nothing may still have a list, of outcomes. It gets nulls.
  [[gnu::noinline]] void collect_all() {
    for (std::size_t i = 0; i < body_->block.block().results.size(); ++i) body_->yielded[i] = body_->block.result(i);
    body_->iteration.leave();
    results_.put(position(), body_->yielded);
    step();
  }

  [[gnu::noinline]] void collect_failure() {
    Value failure = body_->block.first_failure();
    body_->iteration.leave_after_failure();
    const auto& details = read<Failure>(failure);
    if (details.kind() == Failure::Kind::paused) return pause_here(std::move(failure));
    if (details.kind() != Failure::Kind::failed || !results_.put_failure(position(), details))
      return give_up(std::move(failure));
    if (Recorder* recorder = map_.run().recorder()) recorder->note_collected_failure();
    step();
  }

  void rest() noexcept override {
    if (std::exchange(attached_, false)) body_->iteration.detach();
  }

  const MapLoop& map_;
  LoopResults& results_;
  const StopState& halt_;
  std::unique_ptr<Body> body_;
  ListWriter* only_list_ = nullptr;  // if the body yields one value, which is the next
  Operand only_result_;
  std::byte* words_ = nullptr;  // of that list
  bool attached_ = false;
  bool suspended_ = false;
};

}  // namespace

std::size_t MapLoop::set_up() {
  const std::size_t size = list_size();
  results_.resize(size);
  return size;
}

std::unique_ptr<ParallelLoop::RangeTask> MapLoop::make_runner() { return std::make_unique<MapRangeTask>(*this); }

void MapLoop::publish_results() {
  std::size_t output = 0;
  for (Value& list : results_.finish()) publish(output++, std::move(list));
}

std::unique_ptr<CompoundTask> make_map(BlockRun& outer, std::uint32_t node) {
  return std::make_unique<MapLoop>(outer, node);
}

}  // namespace cellflow::detail
