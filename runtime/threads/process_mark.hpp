#pragma once

#include <atomic>
#include <cstdint>

namespace cellflow::detail {

// Remembers the process in which something first happened, such as the start of a thread. fork() copies the mark but
// not the thread, so a child that finds its parent's mark knows that the thread is not there.
//
// Threads: any number. Every access is relaxed, since only fork() changes an answer, and the child has one thread then.
class ProcessMark {
 public:
  // Only the first call counts.
  void set() noexcept {
    if (generation_.load(std::memory_order_relaxed) == unset) set_first();
  }

  bool is_of_this_process() const noexcept { return generation_.load(std::memory_order_relaxed) == this_generation(); }

  bool is_inherited() const noexcept {
    const std::uint32_t generation = generation_.load(std::memory_order_relaxed);
    return generation != this_generation() && generation != unset;
  }

 private:
  static constexpr std::uint32_t unset = 0;

  // Each fork() adds one to this in the child. It is far cheaper to read than the id of the process.
  static std::atomic<std::uint32_t>& generation_counter() noexcept {
    static std::atomic<std::uint32_t> generation{1};
    return generation;
  }
  static std::uint32_t this_generation() noexcept { return generation_counter().load(std::memory_order_relaxed); }

  void set_first() noexcept;

  std::atomic<std::uint32_t> generation_{unset};
};

// Throws the Error that says that `what`, such as "submit a run", cannot be done in this process.
[[noreturn]] void refuse_after_fork(const char* what);

}  // namespace cellflow::detail
