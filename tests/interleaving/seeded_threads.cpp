// Stands in for the kernel: the Runtime's own threads are seeded ones, and they sleep in the scheduler.
#include "interleaving/seeded_threads.hpp"

#include <deque>
#include <map>
#include <utility>

#include "runtime/threads/futex.hpp"
#include "runtime/threads/thread_group.hpp"

namespace cellflow::detail {
namespace {

std::map<const ThreadGroup*, std::deque<std::size_t>>& threads_by_group() {
  static std::map<const ThreadGroup*, std::deque<std::size_t>> threads;
  return threads;
}

}  // namespace

void watch_word(const Atomic<std::uint32_t>& /*word*/, std::uint32_t /*value*/) noexcept { interleaving::give_way(); }

void pause_briefly() noexcept { interleaving::give_way(); }

// A sleep with a timeout ends by itself, so it only gives way.
void sleep_on_word(const Atomic<std::uint32_t>& word, std::uint32_t value,
                   std::chrono::steady_clock::time_point end) noexcept {
  interleaving::give_way();
  if (end == std::chrono::steady_clock::time_point::max() && word.latest() == value) interleaving::sleep_at(&word);
}

void wake_sleepers(const Atomic<std::uint32_t>& word) noexcept {
  interleaving::maybe_switch();
  if (!interleaving::loses_wake_ups()) interleaving::wake_all_at(&word);
}

ThreadGroup::ThreadGroup(const char* name) noexcept : name_(name) {}

void ThreadGroup::start(std::function<void()> work) {
  started_.set();
  threads_by_group()[this].push_back(interleaving::spawn(std::move(work)));
}

void ThreadGroup::start_first(std::function<void()> work) {
  if (!started_.is_of_this_process()) start(std::move(work));
}

void ThreadGroup::join() noexcept {
  if (!started_.is_of_this_process()) return;
  std::deque<std::size_t>& threads = threads_by_group()[this];
  for (; !threads.empty(); threads.pop_front()) interleaving::join(threads.front());
  threads_by_group().erase(this);
}

}  // namespace cellflow::detail
