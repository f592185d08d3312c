#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/calls/curl_library.hpp"
#include "runtime/calls/http_request.hpp"

namespace cellflow::detail {

// One request and its response, as an easy handle of libcurl. It follows no redirect.
//
// Threads: one at a time.
class HttpTransfer {
 public:
  // The request and the secrets must outlive it.
  HttpTransfer(const HttpRequest& request, const Secrets& secrets);
  HttpTransfer(const HttpTransfer&) = delete;
  HttpTransfer& operator=(const HttpTransfer&) = delete;
  ~HttpTransfer() = default;

  CURL* handle() const noexcept { return handle_.get(); }

  // The rest is for when libcurl has ended the transfer with `result`. take_response() throws TransientError or Error,
  // with no secret in the message, if there is no whole response.
  HttpResponse take_response(CURLcode result);
  std::optional<std::string> location() const;
  std::chrono::seconds retry_after() const noexcept;

 private:
  template <class Argument>
  void set(CURLoption option, Argument argument);
  void set_method_and_body();
  void set_headers();
  void add_header(const std::string& line);

  // These are libcurl's callbacks.
  static std::size_t on_body(char* bytes, std::size_t size, std::size_t count, void* self) noexcept;
  static std::size_t on_header(char* bytes, std::size_t size, std::size_t count, void* self) noexcept;
  static int on_sending(void* self, char* address, char* own_address, int port, int own_port) noexcept;
  static curl_socket_t open_socket(void* unused, curlsocktype purpose, curl_sockaddr* address) noexcept;

  void take_header(std::string_view line);

  const Curl& curl_ = Curl::library();
  const HttpRequest& request_;
  const Secrets& secrets_;
  HttpResponse response_;
  std::size_t bytes_received_ = 0;
  int times_sent_ = 0;
  std::array<char, CURL_ERROR_SIZE> error_text_{};
  std::unique_ptr<curl_slist, decltype(Curl::slist_free_all)> headers_{nullptr, curl_.slist_free_all};
  std::unique_ptr<CURL, decltype(Curl::easy_cleanup)> handle_{curl_.easy_init(), curl_.easy_cleanup};
};

}  // namespace cellflow::detail
