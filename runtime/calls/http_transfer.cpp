#include "runtime/calls/http_transfer.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <cellflow/version.hpp>
#include <cstdlib>
#include <new>
#include <utility>

#include "runtime/text/encoding.hpp"
#include "runtime/text/text_fields.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

bool is_broken_connection(CURLcode result) noexcept {
  constexpr std::array codes{CURLE_COULDNT_RESOLVE_PROXY, CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT,
                             CURLE_OPERATION_TIMEDOUT,    CURLE_SSL_CONNECT_ERROR,    CURLE_SEND_ERROR,
                             CURLE_SEND_FAIL_REWIND,      CURLE_RECV_ERROR,           CURLE_GOT_NOTHING,
                             CURLE_PARTIAL_FILE,          CURLE_WEIRD_SERVER_REPLY};
  return std::ranges::count(codes, result) != 0;
}

}  // namespace

template <class Argument>
void HttpTransfer::set(CURLoption option, Argument argument) {
  const CURLcode result = curl_.easy_setopt(handle(), option, argument);
  if (result != CURLE_OK) throw Error(std::string("libcurl refuses the request: ") + curl_.easy_strerror(result));
}

HttpTransfer::HttpTransfer(const HttpRequest& request, const Secrets& secrets) : request_(request), secrets_(secrets) {
  if (!handle_) throw std::bad_alloc();
  set(CURLOPT_URL, request.url.whole.c_str());
  // With HTTP/2, one broken connection would fail all the requests that share it.
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_ACCEPT_ENCODING, "");  // This stands for every compression that libcurl knows.
  set(CURLOPT_USERAGENT, "cellflow/" CELLFLOW_VERSION);
  set(CURLOPT_ERRORBUFFER, error_text_.data());
  set(CURLOPT_OPENSOCKETFUNCTION, &open_socket);
  set(CURLOPT_PREREQFUNCTION, &on_sending);
  set(CURLOPT_PREREQDATA, this);
  set(CURLOPT_WRITEFUNCTION, &on_body);
  set(CURLOPT_WRITEDATA, this);
  if (request.settings->keeps_headers) {
    set(CURLOPT_HEADERFUNCTION, &on_header);
    set(CURLOPT_HEADERDATA, this);
  }
  // NOLINTNEXTLINE(concurrency-mt-unsafe): libcurl reads the variables for proxies in the same way
  if (const char* authorities = std::getenv("SSL_CERT_FILE"); authorities != nullptr && *authorities != '\0')
    set(CURLOPT_CAINFO, authorities);
  set_method_and_body();
  set_headers();
}

void HttpTransfer::set_method_and_body() {
  const std::string& method = request_.method;
  if (request_.body || method == "POST" || method == "PUT" || method == "PATCH") {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body ? request_.body->size() : 0));
    set(CURLOPT_POSTFIELDS, request_.body ? request_.body->c_str() : "");
  }
  if (method == "HEAD") set(CURLOPT_NOBODY, 1L);
  set(CURLOPT_CUSTOMREQUEST, method.c_str());
}

// To libcurl, "Name:" removes a header of its own, and "Name;" is a header with an empty value.
void HttpTransfer::set_headers() {
  bool has_content_type = false;
  for (const HttpHeader& header : request_.headers) {
    add_header(trimmed(header.value).empty() ? header.name + ';' : header.name + ": " + header.value);
    if (in_lower_case(header.name) == "content-type") has_content_type = true;
  }
  if (!has_content_type) add_header("Content-Type:");
  add_header("Expect:");
  set(CURLOPT_HTTPHEADER, headers_.get());
}

void HttpTransfer::add_header(const std::string& line) {
  curl_slist* const list = curl_.slist_append(headers_.get(), line.c_str());
  if (list == nullptr) throw std::bad_alloc();
  if (!headers_) headers_.reset(list);
}

// libcurl's own sockets would be inherited by the programs of other nodes.
curl_socket_t HttpTransfer::open_socket(void* /*unused*/, curlsocktype /*purpose*/, curl_sockaddr* address) noexcept {
  return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

// If a connection that it has used before breaks without an answer, libcurl sends the request again by itself. The
// server may have acted on the first one, so that is allowed only for the methods that may safely be repeated.
int HttpTransfer::on_sending(void* self, char* /*address*/, char* /*own_address*/, int /*port*/,
                             int /*own_port*/) noexcept {
  HttpTransfer& transfer = *static_cast<HttpTransfer*>(self);
  const std::string& method = transfer.request_.method;
  ++transfer.times_sent_;
  const bool is_refused = transfer.times_sent_ > 1 && (method == "POST" || method == "PATCH");
  return is_refused ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

std::size_t HttpTransfer::on_body(char* bytes, std::size_t /*size*/, std::size_t count, void* self) noexcept {
  HttpTransfer& transfer = *static_cast<HttpTransfer*>(self);
  transfer.bytes_received_ += count;
  if (transfer.bytes_received_ > longest_output) return 0;
  try {
    transfer.response_.body.append(bytes, count);
    return count;
  } catch (const std::exception&) {
    return 0;
  }
}

std::size_t HttpTransfer::on_header(char* bytes, std::size_t /*size*/, std::size_t count, void* self) noexcept {
  HttpTransfer& transfer = *static_cast<HttpTransfer*>(self);
  transfer.bytes_received_ += count;
  if (transfer.bytes_received_ > longest_output) return 0;
  try {
    transfer.take_header({bytes, count});
    return count;
  } catch (const std::exception&) {
    return 0;
  }
}

// The headers of a proxy's answer, or of a status 1xx, come before those of the response.
void HttpTransfer::take_header(std::string_view line) {
  if (line.starts_with("HTTP/")) response_.headers = Map();
  std::string text(line.substr(0, line.find_first_of("\r\n")));
  secrets_.hide_in_answer(text);
  text = valid_utf8(text);
  const std::size_t colon = text.find(':');
  if (colon == std::string::npos || line.starts_with("HTTP/")) return;
  const std::string name = in_lower_case(text.substr(0, colon));
  std::string value(trimmed(std::string_view(text).substr(colon + 1)));
  if (const Value* earlier = response_.headers.find(name)) value.insert(0, earlier->as<std::string>() + ", ");
  response_.headers.set(name, value);
}

HttpResponse HttpTransfer::take_response(CURLcode result) {
  if (result == CURLE_OK) {
    long status = 0;
    curl_.easy_getinfo(handle(), CURLINFO_RESPONSE_CODE, &status);
    response_.status = status;
    return std::move(response_);
  }
  const auto message = [&](const std::string& reason) {
    return valid_utf8(secrets_.hidden_in_message(request_.shown() + ": " + reason));
  };
  if (bytes_received_ > longest_output) throw Error(message("the response is longer than 64 MiB"));
  if (result == CURLE_ABORTED_BY_CALLBACK) throw TransientError(message("the connection broke before any answer"));
  const std::string reason = error_text_.front() != '\0' ? error_text_.data() : curl_.easy_strerror(result);
  if (is_broken_connection(result)) throw TransientError(message(reason));
  if (result == CURLE_PEER_FAILED_VERIFICATION)
    throw Error(message(reason + "; to trust an authority of your own, name its file in SSL_CERT_FILE"));
  throw Error(message(reason));
}

std::optional<std::string> HttpTransfer::location() const {
  const char* url = nullptr;
  curl_.easy_getinfo(handle(), CURLINFO_REDIRECT_URL, &url);
  return url != nullptr ? std::optional<std::string>(url) : std::nullopt;
}

std::chrono::seconds HttpTransfer::retry_after() const noexcept {
  constexpr curl_off_t a_year = curl_off_t{365} * 24 * 3600;
  curl_off_t seconds = 0;
  curl_.easy_getinfo(handle(), CURLINFO_RETRY_AFTER, &seconds);
  return std::chrono::seconds(std::clamp<curl_off_t>(seconds, 0, a_year));
}

}  // namespace cellflow::detail
