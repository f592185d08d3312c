// All that the executor asks of oneTBB's scheduler.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace cellflow::detail {

class Task;
class TaskGroup;

// A oneTBB arena with one slot for a calling thread. The other slots are for oneTBB's own threads. A caller that finds
// the slot taken stays outside, because waiting for it could take as long as someone else's whole run.
//
// Threads: any number.
class Arena {
 public:
  // The oneTBB tasks of one TaskGroup whose caller works inside the arena. Only threads in the arena may spawn.
  class Group {
   public:
    void spawn(TaskGroup& group, Task& task);

   private:
    friend class Arena;
    struct Tbb;

    explicit Group(Tbb& tbb) noexcept : tbb_(tbb) {}

    Tbb& tbb_;
  };

  // `threads` is as for threads_in_force().
  explicit Arena(std::size_t threads);
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  std::size_t threads() const noexcept { return threads_; }

  // Calls `first` inside the arena, and then runs what that spawns, and nothing else, until all of it is done. Returns
  // false at once if this thread is not inside already and the callers' slot is taken.
  bool try_work_through(bool inside_already, const std::function<void(Group&)>& first);

  // Has a thread inside the arena call `work` when it has nothing else to do. `work` must not throw.
  void enqueue(std::function<void()> work);
  void wait_for_enqueued() noexcept;

 private:
  struct Tbb;

  std::size_t threads_;
  std::unique_ptr<Tbb> tbb_;
};

}  // namespace cellflow::detail
