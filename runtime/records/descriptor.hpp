#pragma once

#include <poll.h>

#include <cstddef>
#include <functional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

namespace cellflow::detail {

// Throws Error: "what: the system's message for `error`".
[[noreturn]] void throw_system_error(std::string_view what, int error);

// Owns a file descriptor. Everything throws Error.
class Descriptor {
 public:
  Descriptor() noexcept = default;

  // Takes what a system call returned. If that is -1, it throws `failure` with errno.
  Descriptor(int number, std::string_view failure);

  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  // -1 if there is none, which poll() passes over.
  int number() const noexcept { return number_; }

  // Appends up to `most` bytes. Returns how many; 0 means the end.
  std::size_t read_into(std::string& out, std::size_t most) const;

 private:
  int number_ = -1;
};

struct Pipe {
  Pipe();

  Descriptor read_end;
  Descriptor write_end;
};

// Waits for descriptors in a way that a stop can interrupt.
class Watch {
 public:
  explicit Watch(const std::stop_token& stop);

  // As poll(), for up to three. Throws Error once stop is requested.
  void wait(std::span<pollfd> events, int milliseconds = -1) const;
  void wait(const Descriptor& descriptor, short events) const;

 private:
  Descriptor alarm_;
  std::stop_callback<std::function<void()>> on_stop_;
};

}  // namespace cellflow::detail
