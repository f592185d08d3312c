#pragma once

#include <sys/types.h>

#include <mutex>
#include <vector>

#include "runtime/calls/spawn.hpp"
#include "runtime/records/descriptor.hpp"

namespace cellflow::detail {

// Makes programs die with this process, however it ends. A small shell process waits for the end of a pipe, and then
// kills each process group that is listed in a file. A child adds itself to that list before it closes its own copy of
// the pipe, so no child can be missed. On a system without /bin/sh there is no such protection.
//
// Threads: any number.
class Guardian {
 public:
  // One line of the list. The group that is written there is guarded until the Entry is destroyed.
  class Entry {
   public:
    explicit Entry(Guardian& guardian);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

    PidLine line() const noexcept { return {.file = guardian_.list_.number(), .offset = offset_}; }

   private:
    Guardian& guardian_;
    off_t offset_ = 0;
  };

  Guardian();
  Guardian(const Guardian&) = delete;
  Guardian& operator=(const Guardian&) = delete;
  ~Guardian();

 private:
  void clear_line(off_t offset) const noexcept;

  Descriptor list_;
  Descriptor lifeline_;  // the pipe's write end
  pid_t shell_ = 0;

  std::mutex mutex_;
  off_t list_size_ = 0;
  std::vector<off_t> free_lines_;
};

}  // namespace cellflow::detail
