#include "slow_service.hpp"

#include <arpa/inet.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <span>
#include <string_view>
#include <system_error>

namespace bench {

SlowService::SlowService(std::chrono::milliseconds delay)
    : delay_(delay), listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)), epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);

  sockaddr_in address{.sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
  auto* const any_address = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(listener_, any_address, size) != 0 || listen(listener_, SOMAXCONN) != 0 ||
      getsockname(listener_, any_address, &size) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot listen on loopback");
  port_ = ntohs(address.sin_port);
  watch(listener_);
  thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
}

SlowService::~SlowService() {
  thread_ = {};
  close(epoll_);
  close(listener_);
}

void SlowService::watch(int socket) const {
  epoll_event event{.events = EPOLLIN, .data = {.fd = socket}};
  epoll_ctl(epoll_, EPOLL_CTL_ADD, socket, &event);
}

// On loopback, a short request arrives in one piece.
void SlowService::read_request(int socket) {
  std::array<char, 1024> bytes{};
  const ssize_t size = read(socket, bytes.data(), bytes.size());
  if (size <= 0) {
    close(socket);
    return;
  }
  std::string_view path(bytes.data(), static_cast<std::size_t>(size));
  path.remove_prefix(path.find('/') + 1);
  const std::string body = '"' + std::string(path.substr(0, path.find(' '))) + '"';
  waiting_.push_back({.due = std::chrono::steady_clock::now() + delay_,
                      .socket = socket,
                      .text = "HTTP/1.1 200 OK\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body});
  if (waiting_.size() > most_in_flight())
    most_in_flight_.store(waiting_.size(), std::memory_order_relaxed);  // Relaxed: see most_in_flight().
}

void SlowService::serve(const std::stop_token& stop) {
  std::array<epoll_event, 256> events{};
  while (!stop.stop_requested()) {
    const int count = epoll_wait(epoll_, events.data(), events.size(), 1);
    for (const epoll_event& event : std::span(events.data(), static_cast<std::size_t>(std::max(count, 0)))) {
      const int socket = event.data.fd;
      if (socket == listener_) {
        watch(accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC));
      } else {
        read_request(socket);
      }
    }
    while (!waiting_.empty() && waiting_.front().due <= std::chrono::steady_clock::now()) {
      send(waiting_.front().socket, waiting_.front().text.data(), waiting_.front().text.size(), MSG_NOSIGNAL);
      waiting_.pop_front();
    }
  }
}

}  // namespace bench
