#pragma once

#include <sys/ioctl.h>
#include <unistd.h>

#include <iostream>
#include <mutex>
#include <string>
#include <utility>

#include "state/encoding/text.hpp"

namespace cellflow::detail {

// Writes messages to standard error. On a terminal, it also keeps one line of progress below the messages.
//
// Threads: any number.
class Console {
 public:
  Console() = default;
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { put("", false); }

  // Prints a message. Control characters are replaced, so that text from a record cannot control the terminal.
  void say(std::string line) {
    for (char& letter : line) {
      if (static_cast<unsigned char>(letter) < ' ' && letter != '\n' && letter != '\t') letter = '?';
    }
    put(line + '\n', false);
  }

  void show_progress(const std::string& line) {
    winsize terminal{};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal) != 0) return;
    // A line that has wrapped could not be erased.
    put(terminal.ws_col == 0 ? line : std::string(utf8_prefix(line, terminal.ws_col - 1U)), true);
  }

 private:
  void put(const std::string& text, bool is_progress) {
    const std::lock_guard lock(mutex_);
    const char* const erase_progress = shows_progress_ ? "\r\x1B[K" : "";
    shows_progress_ = is_progress;
    std::cerr << erase_progress + text;
  }

  std::mutex mutex_;
  bool shows_progress_ = false;
};

}  // namespace cellflow::detail
