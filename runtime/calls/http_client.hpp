#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "runtime/calls/curl_library.hpp"
#include "runtime/calls/event_loop.hpp"
#include "runtime/calls/http_request.hpp"

namespace cellflow::detail {

class PendingCall;
struct ProcessHost;

// Makes the requests of a workflow's http nodes, any number at once, and keeps their connections for later ones.
//
// Threads: only that of the host's loop.
class HttpClient {
 public:
  explicit HttpClient(ProcessHost& host);
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient();

  // Ends the call with the reply, after any redirects.
  void start(HttpRequest request, std::shared_ptr<PendingCall> call);

  bool is_idle() const noexcept { return exchanges_.empty(); }
  void abandon_all(const std::string& reason);

 private:
  struct Exchange;

  // These two are libcurl's callbacks.
  static int on_socket(CURL* handle, curl_socket_t socket, int events, void* self, void* unused) noexcept;
  static int on_timer(CURLM* multi, long milliseconds, void* self) noexcept;

  void watch(curl_socket_t socket, int events);
  void act_on(curl_socket_t socket, int events);

  // `attach` gives the exchange's request to libcurl, and `detach` takes it back.
  void attach(const std::shared_ptr<Exchange>& exchange);
  std::shared_ptr<Exchange> detach(CURL* handle) noexcept;

  void conclude(const std::shared_ptr<Exchange>& exchange, CURLcode result);
  void pause(const HttpRequest& request, std::chrono::seconds time);

  ProcessHost& host_;
  const Curl& curl_ = Curl::library();
  std::unordered_map<curl_socket_t, EventLoop::Watch> watches_;
  std::optional<EventLoop::Alarm> timer_;
  std::unordered_map<CURL*, std::shared_ptr<Exchange>> exchanges_;
  Instant end_of_noted_pause_ = Instant::min();

  // It is declared last, since it calls the callbacks while it is destroyed.
  std::unique_ptr<CURLM, decltype(Curl::multi_cleanup)> multi_{curl_.multi_init(), curl_.multi_cleanup};
};

}  // namespace cellflow::detail
