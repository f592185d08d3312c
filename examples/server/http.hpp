#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <thread>

#include "server/api.hpp"

namespace server {

inline constexpr std::size_t largest_body = std::size_t{64} * 1024;

struct HttpOptions {
  std::string host = "127.0.0.1";
  int port = 8080;  // 0 takes a free one
  std::size_t connections = 256;
};

// The routes, on cpp-httplib. It serves from its construction to its destruction.
class Http {
 public:
  // Throws std::runtime_error if it cannot listen.
  Http(const HttpOptions& options, const Api& api, const cellflow::Runtime& runtime);
  Http(const Http&) = delete;
  Http& operator=(const Http&) = delete;

  // Returns once the requests that it had taken are answered.
  ~Http();

  int port() const noexcept { return port_; }

  void stop_listening();

 private:
  class Listener;

  std::unique_ptr<Listener> listener_;
  int port_;
  bool stopped_ = false;
  std::jthread thread_;
};

}  // namespace server
