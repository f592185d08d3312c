#include "server/http.hpp"

#include <httplib.h>

#include "page.hpp"
#include "server/metrics.hpp"

namespace server {
namespace {

using httplib::Request;
using httplib::Response;
using Handling = httplib::Server::HandlerResponse;

void send(Response& response, const Reply& reply) {
  response.status = reply.status;
  if (reply.status == 429) response.set_header("Retry-After", "1");
  response.set_content(reply.body.to_json(), "application/json");
}

// cpp-httplib's own limit does not count chunked or compressed bodies. A body that is somewhat too large is read to
// its end all the same, so that its sender gets to read the answer.
std::optional<Reply> read_body(const Request& request, const httplib::ContentReader& reader, std::string& body) {
  if (!request.has_header("Content-Length") && !request.has_header("Transfer-Encoding")) return std::nullopt;
  std::size_t size = 0;
  const auto take = [&](const char* data, std::size_t more) {
    size += more;
    if (size <= largest_body) body.append(data, more);
    return size <= 256 * largest_body;
  };
  const bool is_form = request.is_multipart_form_data();
  const bool whole =
      is_form ? reader([](const httplib::MultipartFormData& /*part*/) { return true; }, take) : reader(take);
  if (size > largest_body)
    return error_reply(413, "the body is larger than " + std::to_string(largest_body) + " bytes");
  if (is_form || !whole) return error_reply(400, "the body is not JSON, or was cut short");
  return std::nullopt;
}

// A page of another site can make a browser post here, or give its own name this machine's address.
bool is_from_another_site(const Request& request, bool on_loopback) {
  const std::string host = request.get_header_value("Host");
  if (request.has_header("Origin") && !request.get_header_value("Origin").ends_with("://" + host)) return true;
  const std::string name = host.substr(0, host.rfind(':'));
  return on_loopback && request.has_header("Host") && name != "localhost" && name != "127.0.0.1";
}

void add_api(httplib::Server& http, const Api& api) {
  const auto post = [&api](const Request& request, Response& response, const httplib::ContentReader& reader) {
    std::string body;
    const std::optional<Reply> refusal = read_body(request, reader, body);
    send(response, refusal ? *refusal
                           : api.act(request.matches[1], request.matches[2].str(), body,
                                     request.get_header_value("traceparent")));
  };
  const std::string session = R"(/api/sessions/([\w-]{1,64}))";
  http.Post(session + "/(assess|recheck|steps)", post);
  http.Post("/api/()(assess)", post);
  http.Get(session,
           [&api](const Request& request, Response& response) { send(response, api.memory(request.matches[1])); });
  http.Get(session + "/history",
           [&api](const Request& request, Response& response) { send(response, api.history(request.matches[1])); });
  // Without it, cpp-httplib would read a body of any size into memory before it looked for a route.
  const auto unknown = [](const Request& request, Response& response, const httplib::ContentReader& reader) {
    std::string body;
    read_body(request, reader, body);
    response.status = 404;
  };
  http.Post("[^]*", unknown).Put("[^]*", unknown).Patch("[^]*", unknown).Delete("[^]*", unknown);
}

void add_page(httplib::Server& http) {
  const auto file = [&](const char* path, const char* content, const char* type) {
    http.Get(path, [=](const Request& /*request*/, Response& response) { response.set_content(content, type); });
  };
  file("/", page::index_html, "text/html; charset=utf-8");
  file("/app.js", page::app_js, "text/javascript; charset=utf-8");
  file("/style.css", page::style_css, "text/css; charset=utf-8");
  http.set_default_headers({{"Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'"},
                            {"X-Content-Type-Options", "nosniff"},
                            {"Cache-Control", "no-store"}});
}

void add_errors(httplib::Server& http, bool on_loopback) {
  http.set_pre_routing_handler([on_loopback](const Request& request, Response& response) {
    if (!is_from_another_site(request, on_loopback)) return Handling::Unhandled;
    send(response, error_reply(403, "this server does not answer requests that another site makes"));
    return Handling::Handled;
  });
  http.set_error_handler([](const Request& /*request*/, Response& response) {
    if (!response.body.empty()) return;
    const char* unknown = "there is no such route; a session's id is up to 64 letters, digits, _ and -";
    send(response, error_reply(response.status, response.status == 404 ? unknown : "the request is malformed"));
  });
  http.set_exception_handler([](const Request& /*request*/, Response& response, const std::exception_ptr& thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const std::exception& error) {
      send(response, error_reply(500, error.what()));
    }
  });
}

}  // namespace

class Http::Listener : public httplib::Server {
 public:
  int bind(const HttpOptions& options) {
    new_task_queue = [threads = options.connections] { return new httplib::ThreadPool(threads); };
    set_tcp_nodelay(true);
    set_keep_alive_max_count(SIZE_MAX);
    set_keep_alive_timeout(2);  // an idle connection holds a stop up for this long
    // The default is SO_REUSEPORT, under which a second server would silently share the port.
    set_socket_options([](socket_t socket) {
      const int yes = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    });
    const int port = options.port == 0                          ? bind_to_any_port(options.host)
                     : bind_to_port(options.host, options.port) ? options.port
                                                                : -1;
    if (port < 0)
      throw std::runtime_error("cannot listen on " + options.host + ':' + std::to_string(options.port) +
                               "; is the port in use?");
    ::listen(svr_sock_, SOMAXCONN);  // the library's own backlog is 5
    return port;
  }
};

Http::Http(const HttpOptions& options, const Api& api, const cellflow::Runtime& runtime)
    : listener_(std::make_unique<Listener>()), port_(listener_->bind(options)) {
  add_api(*listener_, api);
  add_page(*listener_);
  add_errors(*listener_, options.host == "127.0.0.1" || options.host == "localhost");
  listener_->Get("/metrics", [&runtime](const Request& /*request*/, Response& response) {
    response.set_content(prometheus_text(runtime.stats()), "text/plain; version=0.0.4; charset=utf-8");
  });
  thread_ = std::jthread([this] { listener_->listen_after_bind(); });
  while (!listener_->is_running()) std::this_thread::yield();  // before that, stop() does nothing
}

Http::~Http() { stop_listening(); }

void Http::stop_listening() {
  if (!std::exchange(stopped_, true)) listener_->stop();
}

}  // namespace server
