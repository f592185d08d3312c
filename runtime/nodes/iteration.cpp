#include "runtime/nodes/iteration.hpp"

#include <algorithm>

#include "runtime/host/run.hpp"

namespace cellflow::detail {

namespace {
constexpr std::size_t words_in_a_line = cache_line / sizeof(std::uint64_t);
}  // namespace

Iteration::Iteration(Run& run, const Compound& loop, const FrameView& outer, const Cutoff* cutoff)
    : run_(run),
      loop_(loop),
      outer_(outer),
      levels_(main_level + outer.path.size() + 2),
      padded_path_(outer.path.size() + 1 + (2 * words_in_a_line)),
      path_(std::span(padded_path_).subspan(words_in_a_line, outer.path.size() + 1)),
      items_(loop.lists.size()),
      place_{.levels = levels_.data(),
             .path = path_,
             .outer = &outer,
             .cutoff = cutoff,
             .halt = outer.halt,
             .attempt = outer.attempt,
             .retained = run.keeps_frames() && !run.plan().schema.scopes[loop.scope].repeated} {
  if (place_.retained) return;
  own_slots_ = own_frame_.emplace(run.plan().schema.scopes[loop.scope].slots).slots();
  shared_slots_ = run.plan().shared_slots[loop.scope];
  place_.slots = levels_.back() = own_slots_.data();
}

void Iteration::attach(const Part& part) noexcept {
  first_ = part.first;
  indices_ = part.indices;
  for (std::size_t i = 0; i < items_.size(); ++i) {
    items_[i].list = part.list != nullptr ? part.list : &loop_.lists[i].list.in(outer_.levels);
    items_[i].read = loop_.lists[i].reader->item;
    items_[i].words = loop_.lists[i].reader->words(*items_[i].list);
  }
  std::copy_n(outer_.levels, levels_.size() - 1, levels_.begin());
  std::ranges::copy(outer_.path, path_.begin());
}

void Iteration::detach() noexcept {
  for (Item& item : items_) item.last = {};
}

void Iteration::use_kept_frame() {
  place_.slots = levels_.back() = run_.core().frame(loop_.scope, path_).slots().data();
}

}  // namespace cellflow::detail
