#include "runtime/threads/thread_group.hpp"

#include "trace/writer/quiet_thread.hpp"

namespace cellflow::detail {

ThreadGroup::ThreadGroup(const char* name) noexcept : name_(name) { pthread_sigmask(SIG_BLOCK, nullptr, &mask_); }

void ThreadGroup::start(std::function<void()> work) {
  started_.set();
  const std::lock_guard lock(mutex_);
  start_while_locked(std::move(work));
}

void ThreadGroup::start_first(std::function<void()> work) {
  started_.set();
  const std::lock_guard lock(mutex_);
  if (members_.empty()) start_while_locked(std::move(work));
}

void ThreadGroup::start_while_locked(std::function<void()> work) {
  members_.remove_if([](Member& member) {
    // Relaxed, here and below: the flag only says that join() will be quick, and join() does the ordering.
    if (!member.finished.load(std::memory_order_relaxed)) return false;
    member.thread.join();
    return true;
  });
  std::list<Member> added(1);
  Member& member = added.front();
  member.thread = start_thread(name_, mask_, [&member, work = std::move(work)] {
    work();
    member.finished.store(true, std::memory_order_relaxed);
  });
  members_.splice(members_.end(), added);
}

void ThreadGroup::join() noexcept {
  for (;;) {
    std::list<Member> leaving;
    {
      const std::lock_guard lock(mutex_);
      leaving.swap(members_);
    }
    if (leaving.empty()) return;
    for (Member& member : leaving) member.thread.join();
  }
}

}  // namespace cellflow::detail
