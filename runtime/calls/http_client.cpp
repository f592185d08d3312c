#include "runtime/calls/http_client.hpp"

#include <algorithm>
#include <exception>
#include <new>
#include <utility>

#include "runtime/calls/http_transfer.hpp"
#include "runtime/calls/pending_call.hpp"
#include "runtime/calls/process.hpp"
#include "runtime/requests/rate_limiter.hpp"

namespace cellflow::detail {
namespace {

bool is_redirect(std::int64_t status) noexcept {
  return status == 301 || status == 302 || status == 303 || status == 307 || status == 308;
}

}  // namespace

// One call, from its first request to the response after its last redirect.
struct HttpClient::Exchange {
  Exchange(HttpRequest first, std::shared_ptr<PendingCall> given) noexcept
      : call(std::move(given)), request(std::move(first)) {}

  std::shared_ptr<PendingCall> call;
  HttpRequest request;
  std::optional<HttpTransfer> transfer;
  std::optional<EventLoop::Alarm> deadline;
};

HttpClient::HttpClient(ProcessHost& host) : host_(host) {
  if (!multi_) throw std::bad_alloc();
  // Beyond this many connections, libcurl closes an idle one or has the request wait.
  const long most_connections = std::clamp(long{host.first_reserved_descriptor} * 3 / 4, 1L, 20'000L);
  curl_.multi_setopt(multi_.get(), CURLMOPT_MAX_TOTAL_CONNECTIONS, most_connections);
  curl_.multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS, most_connections);
  curl_.multi_setopt(multi_.get(), CURLMOPT_SOCKETFUNCTION, &on_socket);
  curl_.multi_setopt(multi_.get(), CURLMOPT_SOCKETDATA, this);
  curl_.multi_setopt(multi_.get(), CURLMOPT_TIMERFUNCTION, &on_timer);
  curl_.multi_setopt(multi_.get(), CURLMOPT_TIMERDATA, this);
}

HttpClient::~HttpClient() {
  while (!exchanges_.empty()) detach(exchanges_.begin()->first);
}

void HttpClient::start(HttpRequest request, std::shared_ptr<PendingCall> call) {
  if (call->stop_token().stop_requested()) return;
  const auto exchange = std::make_shared<Exchange>(std::move(request), std::move(call));
  const auto drop = [this, weak = std::weak_ptr(exchange)] {
    const std::shared_ptr<Exchange> dropped = weak.lock();
    if (dropped && dropped->transfer) host_.loop.dispose_of(detach(dropped->transfer->handle()));
  };
  PendingCall& pending = *exchange->call;
  pending.when_stopped(host_.loop, drop);
  if (pending.timeout().count() != 0) {
    exchange->deadline.emplace(host_.loop, pending.timeout(), [&pending, drop] {
      pending.time_out();
      drop();
    });
  }
  try {
    attach(exchange);
  } catch (const Error&) {
    pending.fail(std::current_exception());
  }
}

void HttpClient::attach(const std::shared_ptr<Exchange>& exchange) {
  CURL* const handle = exchange->transfer.emplace(exchange->request, *host_.secrets).handle();
  exchanges_.emplace(handle, exchange);
  const CURLMcode result = curl_.multi_add_handle(multi_.get(), handle);
  if (result == CURLM_OK) return;
  exchanges_.erase(handle);
  throw Error(std::string("libcurl refuses the request: ") + curl_.multi_strerror(result));
}

std::shared_ptr<HttpClient::Exchange> HttpClient::detach(CURL* handle) noexcept {
  auto entry = exchanges_.extract(handle);
  if (!entry) return nullptr;
  curl_.multi_remove_handle(multi_.get(), handle);
  return std::move(entry.mapped());
}

int HttpClient::on_socket(CURL* /*handle*/, curl_socket_t socket, int events, void* self, void* /*unused*/) noexcept {
  try {
    static_cast<HttpClient*>(self)->watch(socket, events);
    return 0;
  } catch (const std::exception&) {
    return -1;
  }
}

void HttpClient::watch(curl_socket_t socket, int events) {
  using Event = EventLoop::Watch::Event;
  watches_.erase(socket);
  if (events == CURL_POLL_IN) {
    watches_.try_emplace(socket, host_.loop, socket, Event::readable, [=, this] { act_on(socket, CURL_CSELECT_IN); });
  } else if (events == CURL_POLL_OUT) {
    watches_.try_emplace(socket, host_.loop, socket, Event::writable, [=, this] { act_on(socket, CURL_CSELECT_OUT); });
  } else if (events == CURL_POLL_INOUT) {
    // With no events given, libcurl finds out for itself which there are.
    watches_.try_emplace(socket, host_.loop, socket, Event::either, [=, this] { act_on(socket, 0); });
  }
}

int HttpClient::on_timer(CURLM* /*multi*/, long milliseconds, void* self) noexcept {
  HttpClient& client = *static_cast<HttpClient*>(self);
  try {
    client.timer_.reset();
    if (milliseconds < 0) return 0;
    client.timer_.emplace(client.host_.loop, std::chrono::milliseconds(milliseconds),
                          [&client] { client.act_on(CURL_SOCKET_TIMEOUT, 0); });
    return 0;
  } catch (const std::exception&) {
    return -1;
  }
}

void HttpClient::act_on(curl_socket_t socket, int events) {
  int count = 0;
  const CURLMcode result = curl_.multi_socket_action(multi_.get(), socket, events, &count);
  if (result != CURLM_OK) throw Error(std::string("libcurl has failed: ") + curl_.multi_strerror(result));
  while (const CURLMsg* message = curl_.multi_info_read(multi_.get(), &count)) {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-union-access): libcurl has only this one kind of message
    const CURLcode outcome = message->data.result;
    conclude(detach(message->easy_handle), outcome);
  }
}

// The pause begins before the call ends, since that frees a place for the next request.
void HttpClient::conclude(const std::shared_ptr<Exchange>& exchange, CURLcode result) {
  HttpRequest& request = exchange->request;
  HttpTransfer& transfer = *exchange->transfer;  // NOLINT(bugprone-unchecked-optional-access): it has been attached
  try {
    HttpResponse response = transfer.take_response(result);
    if (response.status >= 400) pause(request, transfer.retry_after());
    const bool follows = is_redirect(response.status) && !request.settings->accepts(response.status);
    const std::optional<std::string> location = follows ? transfer.location() : std::nullopt;
    if (!location) {
      exchange->call->answer(response.into_reply(request, *host_.secrets));
      return;
    }
    exchange->transfer.reset();
    try {
      request.redirect(response.status, *location, *host_.secrets);
    } catch (const Error& error) {
      exchange->call->fail(request.shown() + " answered with a redirect that is not followed: " + error.what());
      return;
    }
    attach(exchange);
  } catch (const Error&) {
    exchange->call->fail(std::current_exception());
  }
}

void HttpClient::pause(const HttpRequest& request, std::chrono::seconds time) {
  constexpr std::chrono::seconds longest_silent_pause{10};
  if (time.count() == 0) return;
  const Instant now = std::chrono::steady_clock::now();
  request.settings->limiter->pause_until(now + time);
  host_.events.pause(request.settings->limiter_name, time);
  if (time <= longest_silent_pause || now < end_of_noted_pause_) return;
  end_of_noted_pause_ = now + time;
  host_.events.note(request.url.host + " asks for a pause of " + std::to_string(time.count()) +
                    " s, so requests to it wait until then");
}

void HttpClient::abandon_all(const std::string& reason) {
  while (!exchanges_.empty()) detach(exchanges_.begin()->first)->call->fail(reason);
}

}  // namespace cellflow::detail
