#include "runtime/nodes/iteration.hpp"

#include <algorithm>
#include <utility>

namespace cellflow::detail {

namespace {
constexpr std::size_t words_in_a_line = cache_line / sizeof(std::uint64_t);
}  // namespace

Iteration::Iteration(const ActiveRun& run, const Compound& loop, const FrameView& outer, const Cutoff* cutoff)
    : state_(StateCore::of(run.state)),
      loop_(loop),
      outer_(outer),
      needs_digests_(run.plan.schema.scopes[loop.scope].repeated || (run.recorder != nullptr && run.plan.collects())),
      levels_(outer.level + 2),
      padded_path_(outer.path.size() + 1 + (2 * words_in_a_line)),
      path_(std::span(padded_path_).subspan(words_in_a_line, outer.path.size() + 1)),
      items_(loop.lists.size()),
      view_{.levels = levels_.data(),
            .path = path_,
            .outer = &outer,
            .cutoff = cutoff,
            .stop = outer.stop,
            .recursion = outer.recursion,
            .level = outer.level + 1,
            .attempt = outer.attempt,
            .retained = run.keeps_frames && !run.plan.schema.scopes[loop.scope].repeated} {
  if (view_.retained) return;
  own_slots_ = own_frame_.emplace(run.plan.schema.scopes[loop.scope].slots).slots();
  shared_slots_ = run.plan.shared_slots[loop.scope];
  view_.slots = own_slots_.data();
  levels_.back() = view_.slots;
}

void Iteration::attach(const Part& part) noexcept {
  first_ = part.first;
  for (std::size_t i = 0; i < items_.size(); ++i) {
    items_[i].list = part.list != nullptr ? part.list : &loop_.lists[i].list.in(outer_.levels);
    const bool must_stay_whole = needs_digests_ && loop_.lists[i].is_in_digests;
    const bool moves = loop_.lists[i].moves_items && !must_stay_whole && is_sole_owner(*items_[i].list);
    items_[i].read = moves ? loop_.lists[i].reader->move_item : loop_.lists[i].reader->item;
    items_[i].words = loop_.lists[i].reader->words(*items_[i].list);
  }
  follow_outer_view();
}

void Iteration::enter_with(std::uint64_t index, Value item) {
  follow_outer_view();
  path_.back() = index;
  if (view_.retained) use_kept_frame();
  view_.slots[0].publish(std::move(item));
}

void Iteration::follow_outer_view() noexcept {
  std::copy_n(outer_.levels, levels_.size() - 1, levels_.begin());
  std::ranges::copy(outer_.path, path_.begin());
}

void Iteration::detach() noexcept {
  for (Item& item : items_) item.last = {};
}

void Iteration::use_kept_frame() {
  view_.slots = state_.frame(loop_.scope, path_).slots().data();
  levels_.back() = view_.slots;
}

}  // namespace cellflow::detail
