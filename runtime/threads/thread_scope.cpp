#include "runtime/threads/thread_scope.hpp"

namespace cellflow::detail {

HeldPermits HeldPermits::with(std::shared_ptr<const AsyncSemaphore> gate) const {
  HeldPermits more;
  more.first_ = std::make_shared<const Link>(Link{std::move(gate), first_});
  return more;
}

bool HeldPermits::has(const AsyncSemaphore* gate) const noexcept {
  const Link* link = first_.get();
  while (link != nullptr && link->gate.get() != gate) link = link->next.get();
  return link != nullptr;
}

template <class Matches>
const ThreadScope::Terms* ThreadScope::find(Matches matches) noexcept {
  const ThreadScope* duty = innermost();
  while (duty != nullptr && !matches(duty->terms_)) duty = duty->outer_;
  return duty != nullptr ? &duty->terms_ : nullptr;
}

HeldPermits ThreadScope::holdings() noexcept {
  const Terms* found = find([](const Terms& terms) { return terms.holdings != nullptr; });
  return found != nullptr ? *found->holdings : HeldPermits();
}

bool ThreadScope::serves(const Engine& engine) noexcept {
  return find([&](const Terms& terms) { return terms.engine == &engine; }) != nullptr;
}

bool ThreadScope::in_a_run_of(const Engine& engine) noexcept {
  return find([&](const Terms& terms) { return terms.engine == &engine && terms.in_run; }) != nullptr;
}

bool ThreadScope::in_arena_of(const Engine& engine) noexcept {
  const Terms* found = find([](const Terms& terms) { return terms.in_arena; });
  return found != nullptr && found->engine == &engine;
}

void ThreadScope::tell_covers(void (StallHandler::*news)() noexcept) noexcept {
  for (const ThreadScope* duty = innermost(); duty != nullptr; duty = duty->outer_) {
    if (duty->terms_.cover != nullptr) (duty->terms_.cover->*news)();
  }
}

}  // namespace cellflow::detail
