#include "runtime/records/descriptor.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cellflow/error.hpp>
#include <cerrno>
#include <system_error>

namespace cellflow::detail {

void throw_system_error(std::string_view what, int error) {
  const std::string message = std::string(what) + ": " + std::generic_category().message(error);
  if (error == EMFILE || error == ENFILE || error == ENOMEM || error == EAGAIN) throw OutOfResources(message);
  throw Error(message);
}

Descriptor::Descriptor(int number, std::string_view failure) : number_(number) {
  if (number < 0) throw_system_error(failure, errno);
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::size_t Descriptor::read_into(std::string& out, std::size_t most) const {
  const std::size_t before = out.size();
  out.resize(before + most);
  ssize_t got = 0;
  do {
    got = ::read(number_, out.data() + before, most);
  } while (got < 0 && errno == EINTR);
  out.resize(before + static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
  if (got < 0) throw_system_error("cannot read it", errno);
  return out.size() - before;
}

Pipe::Pipe() {
  std::array ends{-1, -1};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw_system_error("cannot make a pipe", errno);
  read_end = {ends[0], {}};
  write_end = {ends[1], {}};
}

Poller::Poller(const std::stop_token& stop)
    : stop_event_(eventfd(0, EFD_CLOEXEC), "cannot make an event"),
      on_stop_(stop, [this] { eventfd_write(stop_event_.number(), 1); }) {}

void Poller::wait(const Descriptor& descriptor, short events) const {
  std::array<pollfd, 2> both{{{.fd = stop_event_.number(), .events = POLLIN, .revents = 0},
                              {.fd = descriptor.number(), .events = events, .revents = 0}}};
  while (poll(both.data(), both.size(), -1) < 0) {
    if (errno != EINTR) throw_system_error("cannot wait", errno);
  }
  if (both[0].revents != 0) throw Error("stopped");
}

}  // namespace cellflow::detail
