// What `cellflow serve` and the example server have in common: listening, limits, guards, and errors as JSON.
#pragma once

#include <cellflow/stats.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

namespace cellflow::http {

inline constexpr std::size_t largest_body = std::size_t{64} * 1024;

struct Request {
  std::vector<std::string> parts;  // what the groups of the route's pattern have matched
  std::string body;
  std::function<std::string(const char* name)> header;  // gives "" for one that is missing
};

struct Reply {
  // Sends a piece of a stream, and returns false once the client has gone.
  using Send = std::function<bool(std::string_view text)>;

  static Reply json(int status, const Value& body) { return {.status = status, .body = body.to_json()}; }
  static Reply error(int status, const std::string& message) { return json(status, Map{{"error", message}}); }

  int status = 200;
  std::string body{};
  std::string type = "application/json";
  std::vector<std::pair<std::string, std::string>> headers{};
  std::function<void(const Send& send)> stream{};  // if it is set, it makes the body
};

struct ServerOptions {
  std::string host = "127.0.0.1";
  int port = 8080;  // 0 takes a free one
  std::size_t connections = 256;
  std::string token{};  // if it is not empty, every guarded route needs it as a bearer token
  std::string unknown_route = "there is no such route";
};

bool is_loopback(const std::string& host) noexcept;

// An HTTP server on cpp-httplib, with a thread for each connection. It refuses a request that another site's page has
// made. A handler may throw InputError, Overloaded and ShuttingDown, which become 400, 429 and 503.
class Server {
 public:
  enum class Method : std::uint8_t { get, post, remove };
  enum class Access : std::uint8_t { guarded, open };
  using Handler = std::function<Reply(const Request& request)>;

  // Takes the port. Throws Error if it cannot.
  explicit Server(ServerOptions options);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  // Returns once the requests that it had taken are answered.
  ~Server();

  // `pattern` is a regular expression for the whole path. Routes are added before start().
  void route(Method method, const std::string& pattern, Handler handler, Access access = Access::guarded);
  void route_metrics(std::function<RuntimeStats()> stats);

  void start();
  void stop_listening();

  std::string url() const;

 private:
  class Listener;

  const ServerOptions options_;
  const std::unique_ptr<Listener> listener_;
  const int port_;
  bool is_listening_ = false;
  std::jthread thread_;
};

}  // namespace cellflow::http
