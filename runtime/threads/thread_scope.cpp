#include "runtime/threads/thread_scope.hpp"

namespace cellflow::detail {

HeldPermits HeldPermits::with(std::shared_ptr<const AsyncSemaphore> semaphore) const {
  HeldPermits more = *this;
  more.first_ = std::make_shared<const Link>(Link{std::move(semaphore), first_});
  return more;
}

bool HeldPermits::has(const AsyncSemaphore* semaphore) const noexcept {
  for (const Link* link = first_.get(); link != nullptr; link = link->next.get()) {
    if (link->semaphore.get() == semaphore) return true;
  }
  return false;
}

template <class Matches>
const ThreadScope::Role* ThreadScope::find(Matches matches) noexcept {
  for (const ThreadScope* scope = innermost(); scope != nullptr; scope = scope->outer_) {
    if (matches(scope->role_)) return &scope->role_;
  }
  return nullptr;
}

HeldPermits ThreadScope::held_permits() noexcept {
  const Role* found = find([](const Role& role) { return role.permits != nullptr; });
  return found != nullptr ? *found->permits : HeldPermits();
}

bool ThreadScope::works_for(const ThreadOwner& owner) noexcept {
  return find([&](const Role& role) { return role.owner == &owner; }) != nullptr;
}

bool ThreadScope::in_a_run_of(const ThreadOwner& owner) noexcept {
  return find([&](const Role& role) { return role.owner == &owner && role.in_run; }) != nullptr;
}

void ThreadScope::report_stall() noexcept {
  for (const ThreadScope* scope = innermost(); scope != nullptr; scope = scope->outer_) {
    if (StallHandler* handler = scope->role_.stall_handler) handler->thread_stalled();
  }
}

void ThreadScope::report_return() noexcept {
  for (const ThreadScope* scope = innermost(); scope != nullptr; scope = scope->outer_) {
    if (StallHandler* handler = scope->role_.stall_handler) handler->thread_returned();
  }
}

}  // namespace cellflow::detail
