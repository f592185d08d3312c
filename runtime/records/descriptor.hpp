#pragma once

#include <poll.h>

#include <cellflow/error.hpp>
#include <cstddef>
#include <functional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

namespace cellflow::detail {

// This process lacks descriptors, memory or processes. The same action may succeed once others have been freed.
class OutOfResources : public Error {
 public:
  using Error::Error;
};

// Throws an Error that reads "<what>: <the system's message for the errno value `error`>". It is an OutOfResources
// where that fits.
[[noreturn]] void throw_system_error(std::string_view what, int error);

// Owns a file descriptor. Its functions report failures by throwing Error.
class Descriptor {
 public:
  Descriptor() noexcept = default;

  // Takes ownership of the descriptor that a system call returned. If `number` is -1, throws an Error made of `failure`
  // and the message for errno.
  Descriptor(int number, std::string_view failure);

  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  // Returns -1 if there is no descriptor. poll() ignores an entry with that number.
  int number() const noexcept { return number_; }

  // Appends up to `most` bytes to `out`, and returns how many it read. A result of 0 means end of file.
  std::size_t read_into(std::string& out, std::size_t most) const;

 private:
  int number_ = -1;
};

struct Pipe {
  Pipe();

  Descriptor read_end;
  Descriptor write_end;
};

// Waits until a descriptor is ready. A stop request interrupts the wait.
class Poller {
 public:
  explicit Poller(const std::stop_token& stop);

  // `events` are those of poll(). Throws Error once a stop has been requested.
  void wait(const Descriptor& descriptor, short events) const;

 private:
  Descriptor stop_event_;  // an eventfd that becomes readable when a stop is requested
  std::stop_callback<std::function<void()>> on_stop_;
};

}  // namespace cellflow::detail
