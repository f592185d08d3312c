// What an http node asks for, and what it makes of the response. http_client.hpp does the sending.
#pragma once

#include <cellflow/error.hpp>
#include <cellflow/failure.hpp>
#include <cellflow/value.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/calls/output_parse.hpp"
#include "runtime/calls/secrets.hpp"
#include "runtime/calls/url.hpp"

namespace cellflow::detail {

class RateLimiter;

// A failure that another try may not have: a broken connection, or the status 408, 429 or 5xx.
class TransientError : public Error {
 public:
  using Error::Error;
};

// Whether an http node's `retry` applies.
bool is_transient(const Failure& failure);

struct StatusRange {
  std::int64_t first;
  std::int64_t last;
};

// The part of an http node that is the same for all of its requests.
struct HttpSettings {
  bool accepts(std::int64_t status) const noexcept;

  // Throws Error if the node has `hosts`, and they do not have the URL's.
  void check_host(const Url& url) const;

  std::string method = "GET";
  OutputParse parse = OutputParse::json;
  std::vector<StatusRange> accepted{{200, 299}};
  std::vector<std::string> hosts{};  // in lower case, each with or without a port; empty if any host will do
  bool keeps_headers = false;        // whether some expression reads response_headers

  std::shared_ptr<RateLimiter> limiter{};  // is paused by Retry-After
  std::string limiter_name{};
};

struct HttpHeader {
  std::string name;
  std::string value;
  bool is_private;  // whether it is left out of a redirect to another server
};

struct HttpRequest {
  // The positions in the list that stands for a request in a CallNode. `query` and `headers` are lists of pairs of a
  // name and a secret text (see Secrets). `body` is a string or null.
  enum Part : std::uint8_t { url_part, query_part, headers_part, body_part };

  // Throws Error.
  static HttpRequest from_value(const Value& request, std::shared_ptr<const HttpSettings> settings,
                                const Secrets& secrets);

  // Turns this into the request that a redirect asks for. Throws Error if the redirect must not be followed.
  void redirect(std::int64_t status, const std::string& location, const Secrets& secrets);

  // Returns the start of a message, such as "GET https://example.com/items".
  std::string shown() const;

  std::shared_ptr<const HttpSettings> settings;
  std::string method;
  Url url;
  std::vector<HttpHeader> headers{};
  std::optional<std::string> body{};
  int redirects = 0;
  std::size_t records = 1;  // how many it serves
};

struct HttpResponse {
  // Returns the reply that CallNode describes. Throws TransientError or Error, with no secret in the message.
  Value into_reply(const HttpRequest& request, const Secrets& secrets);

  std::int64_t status = 0;
  Map headers{};  // with names in lower case; empty unless the settings keep them
  std::string body{};
};

// Throws Error, which names the header but not its value, if the value has a line break or a NUL.
void check_header_value(const std::string& name, std::string_view value);

}  // namespace cellflow::detail
