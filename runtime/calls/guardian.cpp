#include "runtime/calls/guardian.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstddef>
#include <string_view>
#include <utility>

namespace cellflow::detail {

Guardian::Guardian() : list_(memfd_create("groups", MFD_CLOEXEC), "cannot make a list of programs") {
  // The pipe is the shell's standard input. The list takes the place of its standard output.
  constexpr const char* script = R"(trap '' HUP INT QUIT TERM; exec 2>&-; read -r end; )"
                                 R"(while read -r group; do [ "$group" ] && kill -s KILL -- "-$group"; done <&1)";
  if (!program_exists("/bin/sh")) return;
  Pipe pipe;
  shell_ = spawn({.words = {"/bin/sh", "-c", script}}, {pipe.read_end.number(), list_.number(), -1}, {});
  lifeline_ = std::move(pipe.write_end);
}

// The list is empty by now. The shell is killed, since a forked copy of this process would keep the pipe open.
Guardian::~Guardian() {
  if (shell_ == 0) return;
  kill(shell_, SIGKILL);
  reap(shell_);
}

void Guardian::clear_line(off_t offset) const noexcept {
  constexpr std::string_view blank = "       \n";
  static_assert(blank.size() == PidLine::size);
  [[maybe_unused]] const ssize_t written = pwrite(list_.number(), blank.data(), blank.size(), offset);
}

Guardian::Entry::Entry(Guardian& guardian) : guardian_(guardian) {
  const std::lock_guard lock(guardian.mutex_);
  if (!guardian.free_lines_.empty()) {
    offset_ = guardian.free_lines_.back();
    guardian.free_lines_.pop_back();
    return;
  }
  // With room for every line, the destructor cannot fail.
  guardian.free_lines_.reserve((static_cast<std::size_t>(guardian.list_size_) / PidLine::size) + 1);
  offset_ = guardian.list_size_;
  guardian.list_size_ += static_cast<off_t>(PidLine::size);
  guardian.clear_line(offset_);
}

Guardian::Entry::~Entry() {
  guardian_.clear_line(offset_);
  const std::lock_guard lock(guardian_.mutex_);
  guardian_.free_lines_.push_back(offset_);
}

}  // namespace cellflow::detail
