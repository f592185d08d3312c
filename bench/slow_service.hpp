#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <deque>
#include <stop_token>
#include <string>
#include <thread>

namespace bench {

// An HTTP server on loopback that answers `GET /text` with the JSON string "text", after a fixed delay. It takes as
// little as it can of the cores that it shares with its client.
class SlowService {
 public:
  explicit SlowService(std::chrono::milliseconds delay);
  SlowService(const SlowService&) = delete;
  SlowService& operator=(const SlowService&) = delete;
  ~SlowService();

  int port() const noexcept { return port_; }

  // The most requests that have been waiting at once.
  // Relaxed: it is read after the client has ended, and publishes nothing.
  std::size_t most_in_flight() const noexcept { return most_in_flight_.load(std::memory_order_relaxed); }

 private:
  struct Answer {
    std::chrono::steady_clock::time_point due;
    int socket;
    std::string text;
  };

  void serve(const std::stop_token& stop);
  void watch(int socket) const;
  void read_request(int socket);

  const std::chrono::milliseconds delay_;
  const int listener_;
  const int epoll_;
  int port_ = 0;
  std::deque<Answer> waiting_;
  std::atomic<std::size_t> most_in_flight_{0};
  std::jthread thread_;
};

}  // namespace bench
