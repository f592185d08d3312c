#include "runtime/calls/http_request.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#include "runtime/expression/operators.hpp"
#include "runtime/text/encoding.hpp"
#include "runtime/text/text_fields.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

constexpr int most_redirects = 10;

bool is_transient_status(std::int64_t status) noexcept { return status == 408 || status == 429 || status / 100 == 5; }

bool is_credential(const std::string& header) {
  const std::string name = in_lower_case(header);
  return name == "authorization" || name == "cookie" || name == "host";
}

// Returns the start of a body on one line, for a message.
std::string excerpt_of(std::string body, const Secrets& secrets) {
  constexpr std::size_t longest = 500;
  std::string excerpt;
  for (const char letter : secrets.hidden_in_message(std::move(body))) {
    const bool is_space = static_cast<unsigned char>(letter) <= ' ';
    if (!is_space || (!excerpt.empty() && excerpt.back() != ' ')) excerpt += is_space ? ' ' : letter;
    if (excerpt.size() > longest) return ": " + valid_utf8(excerpt) + "...";
  }
  return excerpt.empty() ? "" : ": " + valid_utf8(trimmed(excerpt));
}

}  // namespace

bool is_transient(const Failure& failure) {
  if (failure.timed_out()) return true;
  try {
    if (failure.cause()) std::rethrow_exception(failure.cause());
  } catch (const TransientError&) {
    return true;
  } catch (...) {
    return false;
  }
  return false;
}

void check_header_value(const std::string& name, std::string_view value) {
  if (value.find_first_of(std::string_view("\r\n\0", 3)) != std::string_view::npos)
    throw Error("the header " + in_quotes(name) + " cannot hold a line break or a NUL character");
}

bool HttpSettings::accepts(std::int64_t status) const noexcept {
  return std::ranges::any_of(accepted,
                             [&](StatusRange range) { return range.first <= status && status <= range.last; });
}

void HttpSettings::check_host(const Url& url) const {
  const auto is_its_host = [&](const std::string& host) {
    return host == url.host || host == url.host + ':' + url.port;
  };
  if (!hosts.empty() && std::ranges::none_of(hosts, is_its_host))
    throw Error("the host " + detail::shown(url.host + ':' + url.port) + " is not among the node's hosts");
}

HttpRequest HttpRequest::from_value(const Value& request, std::shared_ptr<const HttpSettings> settings,
                                    const Secrets& secrets) {
  std::string url(request.at(url_part).as_string());
  for (const Value& pair : request.at(query_part).as_list()) {
    if (!url.ends_with('?') && !url.ends_with('&')) url += url.find('?') == std::string::npos ? '?' : '&';
    url += percent_encoded(pair.at(0).as_string()) + '=' + percent_encoded(secrets.reveal(pair.at(1)));
  }
  const std::string method = settings->method;
  HttpRequest made{.settings = std::move(settings), .method = method, .url = Url::parse(url)};
  made.settings->check_host(made.url);
  for (const Value& pair : request.at(headers_part).as_list()) {
    const std::string name(pair.at(0).as_string());
    const bool has_secret = !cel::is_string(pair.at(1));
    made.headers.push_back(
        {.name = name, .value = secrets.reveal(pair.at(1)), .is_private = has_secret || is_credential(name)});
    check_header_value(name, made.headers.back().value);
  }
  made.body = request.at(body_part).as<std::optional<std::string>>();
  return made;
}

std::string HttpRequest::shown() const {
  return method + ' ' + url.shown + (records == 1 ? "" : " (a batch of " + std::to_string(records) + ')');
}

// As in a browser, only 307 and 308 repeat a POST.
void HttpRequest::redirect(std::int64_t status, const std::string& location, const Secrets& secrets) {
  if (++redirects > most_redirects) throw Error("there are more than " + std::to_string(most_redirects) + " redirects");
  Url next = Url::parse(location);
  settings->check_host(next);
  if (!url.trusts(next)) {
    if (secrets.hidden_in_message(location) != location)
      throw Error("it would take a secret to another host, " + next.host + ':' + next.port);
    std::erase_if(headers, [](const HttpHeader& header) { return header.is_private; });
  }
  url = std::move(next);
  const bool becomes_get = status == 303 ? method != "HEAD" : status < 303 && method == "POST";
  if (!becomes_get) return;
  method = "GET";
  body.reset();
  std::erase_if(headers, [](const HttpHeader& header) { return in_lower_case(header.name) == "content-type"; });
}

Value HttpResponse::into_reply(const HttpRequest& request, const Secrets& secrets) {
  const auto answered = [&] {
    return secrets.hidden_in_message(request.shown()) + " answered " + std::to_string(status);
  };
  const bool is_success = status / 100 == 2;
  if (!request.settings->accepts(status)) {
    const std::string message =
        answered() + (is_success ? ", which \"accept\" does not list" : excerpt_of(std::move(body), secrets));
    if (is_transient_status(status)) throw TransientError(message);
    throw Error(message);
  }
  if (is_success) {
    secrets.hide_in_answer(body);
  } else {
    body = secrets.hidden_in_message(std::move(body));
  }
  const OutputParse parse = request.settings->parse;
  Value parsed;
  try {
    if (parse != OutputParse::json || !trimmed(body).empty()) parsed = parse_output(body, parse);
  } catch (const Error& error) {
    // The page of an error that the node accepts is seldom in the form of a success.
    if (is_success) {
      throw Error(answered() + ", with a body that cannot be read (" + secrets.hidden_in_message(error.what()) +
                  (parse == OutputParse::json ? "; for anything but JSON, set \"parse: text\")" : ")") +
                  excerpt_of(std::move(body), secrets));
    }
    parsed = valid_utf8(body);
  }
  return List{std::move(parsed), status, request.settings->keeps_headers ? Value(std::move(headers)) : Value()};
}

}  // namespace cellflow::detail
