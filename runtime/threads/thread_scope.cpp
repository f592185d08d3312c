#include "runtime/threads/thread_scope.hpp"

namespace cellflow::detail {

Holdings Holdings::with(std::shared_ptr<const Gate> gate) const {
  Holdings more;
  more.first_ = std::make_shared<const Link>(Link{std::move(gate), first_});
  return more;
}

bool Holdings::has(const Gate* gate) const noexcept {
  const Link* link = first_.get();
  while (link != nullptr && link->gate.get() != gate) link = link->next.get();
  return link != nullptr;
}

template <class Matches>
const Duty::Terms* Duty::find(Matches matches) noexcept {
  const Duty* duty = innermost();
  while (duty != nullptr && !matches(duty->terms_)) duty = duty->outer_;
  return duty != nullptr ? &duty->terms_ : nullptr;
}

Holdings Duty::holdings() noexcept {
  const Terms* found = find([](const Terms& terms) { return terms.holdings != nullptr; });
  return found != nullptr ? *found->holdings : Holdings();
}

bool Duty::serves(const Engine& engine) noexcept {
  return find([&](const Terms& terms) { return terms.engine == &engine; }) != nullptr;
}

bool Duty::in_a_run_of(const Engine& engine) noexcept {
  return find([&](const Terms& terms) { return terms.engine == &engine && terms.in_run; }) != nullptr;
}

bool Duty::in_arena_of(const Engine& engine) noexcept {
  const Terms* found = find([](const Terms& terms) { return terms.in_arena; });
  return found != nullptr && found->engine == &engine;
}

void Duty::tell_covers(void (Cover::*news)() noexcept) noexcept {
  for (const Duty* duty = innermost(); duty != nullptr; duty = duty->outer_) {
    if (duty->terms_.cover != nullptr) (duty->terms_.cover->*news)();
  }
}

}  // namespace cellflow::detail
