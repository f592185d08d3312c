#pragma once

#include <unistd.h>

#include <iostream>
#include <mutex>
#include <string>
#include <utility>

namespace cellflow::detail {

// Standard error: messages, and on a terminal one line of progress below them.
//
// Threads: any number.
class Console {
 public:
  Console() = default;
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { put("", false); }
  // A message can hold text from records, which must not be able to steer the terminal.
  void say(std::string line) {
    for (char& letter : line)
      letter = static_cast<unsigned char>(letter) < ' ' && letter != '\n' && letter != '\t' ? '?' : letter;
    put(line + '\n', false);
  }

  void show_progress(const std::string& line) {
    if (isatty(STDERR_FILENO) == 1) put(line, true);
  }

 private:
  void put(const std::string& text, bool is_progress) {
    const std::lock_guard lock(mutex_);
    std::cerr << (std::exchange(shows_progress_, is_progress) ? "\r\x1B[K" : "") + text;
  }

  std::mutex mutex_;
  bool shows_progress_ = false;
};

}  // namespace cellflow::detail
