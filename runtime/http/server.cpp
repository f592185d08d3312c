#include "runtime/http/server.hpp"

#include <arpa/inet.h>
#include <httplib.h>

#include <cellflow/runtime.hpp>
#include <optional>

#include "runtime/http/metrics.hpp"

namespace cellflow::http {
namespace {

void send(httplib::Response& response, Reply reply) {
  response.status = reply.status;
  if (reply.status == 429) response.set_header("Retry-After", "1");
  for (const auto& [name, value] : reply.headers) response.set_header(name, value);
  if (!reply.stream) {
    response.set_content(reply.body, reply.type);
    return;
  }
  const auto provide = [stream = std::move(reply.stream)](std::size_t /*offset*/, httplib::DataSink& sink) {
    try {
      stream([&](std::string_view text) { return sink.is_writable() && sink.write(text.data(), text.size()); });
    } catch (const std::exception&) {
      return false;  // The client sees the stream break off.
    }
    sink.done();
    return true;
  };
  response.set_chunked_content_provider(reply.type, provide);
}

// What is left of a body must not be taken for the next request. A provider that fails ends the connection.
void send_and_close(httplib::Response& response, const Reply& reply) {
  response.status = reply.status;
  response.set_content_provider(
      reply.body.size(), reply.type,
      [body = reply.body](std::size_t /*offset*/, std::size_t /*size*/, httplib::DataSink& sink) {
        sink.write(body.data(), body.size());
        return false;
      });
}

struct Body {
  std::string text{};
  bool is_too_large = false;
  bool is_form = false;
  bool is_read_to_its_end = true;
};

// cpp-httplib's own limit does not count chunked or compressed bodies. A body that is somewhat too large is read to
// its end all the same, so that its sender gets to read the answer.
Body read_body(const httplib::Request& request, const httplib::ContentReader& reader) {
  if (!request.has_header("Content-Length") && !request.has_header("Transfer-Encoding")) return {};
  Body body{.is_form = request.is_multipart_form_data()};
  std::size_t size = 0;
  const auto take = [&](const char* data, std::size_t more) {
    size += more;
    if (size <= largest_body) body.text.append(data, more);
    return size <= 256 * largest_body;
  };
  body.is_read_to_its_end = body.is_form ? reader([](const auto& /*part*/) { return true; }, take) : reader(take);
  body.is_too_large = size > largest_body;
  return body;
}

// A page of another site can make a browser post here, or give its own name this machine's address. A token is of no
// use to such a page, so with one, a proxy may pass on any name.
bool is_from_another_site(const httplib::Request& request, const ServerOptions& options) {
  const std::string host = request.get_header_value("Host");
  if (request.has_header("Origin") && !request.get_header_value("Origin").ends_with("://" + host)) return true;
  if (!request.has_header("Host") || !options.token.empty() || !is_loopback(options.host)) return false;
  const std::string name = host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.rfind(':'));
  return !is_loopback(name);
}

// The time taken does not tell how much of the token was right.
bool has_token(const httplib::Request& request, const std::string& token) {
  constexpr std::string_view scheme = "Bearer ";
  const std::string given = request.get_header_value("Authorization");
  if (given.size() != scheme.size() + token.size() || strncasecmp(given.c_str(), scheme.data(), scheme.size()) != 0)
    return false;
  unsigned difference = 0;
  for (std::size_t i = 0; i < token.size(); ++i)
    difference |= static_cast<unsigned char>(given[scheme.size() + i] ^ token[i]);
  return difference == 0;
}

std::optional<Reply> refusal_of(const httplib::Request& request, const ServerOptions& options, Server::Access access) {
  if (is_from_another_site(request, options))
    return Reply::error(403, "this server does not answer requests that another site makes");
  if (access == Server::Access::open || options.token.empty() || has_token(request, options.token)) return std::nullopt;
  Reply reply = Reply::error(401, "this server needs its token, in the header \"Authorization: Bearer TOKEN\"");
  reply.headers.emplace_back("WWW-Authenticate", "Bearer");
  return reply;
}

Reply call(const Server::Handler& handler, const httplib::Request& request, Body body) {
  if (body.is_too_large) return Reply::error(413, "the body is larger than " + std::to_string(largest_body) + " bytes");
  if (!body.is_read_to_its_end && request.has_header("Content-Encoding"))
    return Reply::error(400, "the body cannot be read in its Content-Encoding; send it without compression");
  if (body.is_form || !body.is_read_to_its_end) return Reply::error(400, "the body is not JSON, or was cut short");
  Request given{.parts = {}, .body = std::move(body.text), .header = [&request](const char* name) {
                  return request.get_header_value(name);
                }};
  for (std::size_t i = 1; i < request.matches.size(); ++i) given.parts.push_back(request.matches[i]);
  try {
    return handler(given);
  } catch (const InputError& error) {
    return Reply::error(400, error.what());
  } catch (const Overloaded& error) {
    return Reply::error(429, error.what());
  } catch (const ShuttingDown& error) {
    return Reply::error(503, error.what());
  } catch (const std::exception& error) {
    return Reply::error(500, error.what());
  }
}

// An empty `handler` stands for the routes that do not exist.
httplib::Server::HandlerWithContentReader with_body(const ServerOptions& options, Server::Handler handler,
                                                    Server::Access access) {
  return [&options, handler = std::move(handler), access](const httplib::Request& request, httplib::Response& response,
                                                          const httplib::ContentReader& reader) {
    Body body = read_body(request, reader);
    const bool must_close = !body.is_read_to_its_end;
    std::optional<Reply> reply = refusal_of(request, options, access);
    if (!reply) reply = handler ? call(handler, request, std::move(body)) : Reply::error(404, options.unknown_route);
    if (must_close) {
      send_and_close(response, *reply);
    } else {
      send(response, std::move(*reply));
    }
  };
}

}  // namespace

bool is_loopback(const std::string& host) noexcept {
  in_addr address{};
  if (inet_pton(AF_INET, host.c_str(), &address) == 1) return ntohl(address.s_addr) >> 24U == IN_LOOPBACKNET;
  return host == "localhost" || host == "::1";
}

class Server::Listener : public httplib::Server {
 public:
  int bind(const ServerOptions& options) {
    new_task_queue = [threads = options.connections] { return new httplib::ThreadPool(threads); };
    set_tcp_nodelay(true);
    set_keep_alive_max_count(SIZE_MAX);
    set_keep_alive_timeout(2);  // an idle connection holds a stop up for this long
    // The default is SO_REUSEPORT, under which a second server would silently share the port.
    set_socket_options([](socket_t socket) {
      const int yes = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
      fcntl(socket, F_SETFD, FD_CLOEXEC);
    });
    const int port = options.port == 0                          ? bind_to_any_port(options.host)
                     : bind_to_port(options.host, options.port) ? options.port
                                                                : -1;
    if (port < 0)
      throw Error("cannot listen on " + options.host + ':' + std::to_string(options.port) + "; is the port in use?");
    ::listen(svr_sock_, SOMAXCONN);  // the library's own backlog is 5
    return port;
  }
};

Server::Server(ServerOptions options)
    : options_(std::move(options)), listener_(std::make_unique<Listener>()), port_(listener_->bind(options_)) {
  listener_->set_default_headers(
      {{"Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'"},
       {"X-Content-Type-Options", "nosniff"},
       {"Cache-Control", "no-store"}});
  listener_->set_error_handler([this](const httplib::Request& request, httplib::Response& response) {
    if (response.has_header("Content-Type")) return;
    const bool is_unknown = response.status == 404;
    const std::optional<Reply> refusal = is_unknown ? refusal_of(request, options_, Access::guarded) : std::nullopt;
    send(response, refusal.value_or(Reply::error(response.status,
                                                 is_unknown ? options_.unknown_route : "the request is malformed")));
  });
}

Server::~Server() { stop_listening(); }

void Server::route(Method method, const std::string& pattern, Handler handler, Access access) {
  if (method == Method::post) {
    listener_->Post(pattern, with_body(options_, std::move(handler), access));
  } else if (method == Method::remove) {
    listener_->Delete(pattern, with_body(options_, std::move(handler), access));
  } else {
    listener_->Get(pattern, [this, handler = std::move(handler), access](const httplib::Request& request,
                                                                         httplib::Response& response) {
      const std::optional<Reply> refusal = refusal_of(request, options_, access);
      send(response, refusal ? *refusal : call(handler, request, {}));
    });
  }
}

void Server::route_metrics(std::function<RuntimeStats()> stats) {
  route(Method::get, "/metrics", [stats = std::move(stats)](const Request& /*request*/) {
    return Reply{.body = prometheus_text(stats()), .type = "text/plain; version=0.0.4; charset=utf-8"};
  });
}

void Server::start() {
  // Without these, cpp-httplib would read a body of any size into memory before it looked for a route.
  const httplib::Server::HandlerWithContentReader unknown = with_body(options_, nullptr, Access::guarded);
  listener_->Post("[^]*", unknown).Put("[^]*", unknown).Patch("[^]*", unknown).Delete("[^]*", unknown);
  thread_ = std::jthread([this] { listener_->listen_after_bind(); });
  while (!listener_->is_running()) std::this_thread::yield();  // before that, stop() does nothing
  is_listening_ = true;
}

void Server::stop_listening() {
  if (std::exchange(is_listening_, false)) listener_->stop();
}

std::string Server::url() const {
  const bool is_ipv6 = options_.host.find(':') != std::string::npos;
  return "http://" + (is_ipv6 ? '[' + options_.host + ']' : options_.host) + ':' + std::to_string(port_);
}

}  // namespace cellflow::http
