#include "server/routes.hpp"

#include "page.hpp"

namespace server {

void add_routes(cellflow::http::Server& http, const Api& api, const cellflow::Runtime& runtime) {
  using cellflow::http::Request;
  using Method = cellflow::http::Server::Method;
  const auto act = [&api](const Request& request) {
    return api.act(request.parts[0], request.parts[1], request.body, request.header("traceparent"));
  };
  const std::string session = R"(/api/sessions/([\w-]{1,64}))";
  http.route(Method::post, session + "/(assess|recheck|steps)", act);
  http.route(Method::post, "/api/()(assess)", act);
  http.route(Method::get, session, [&api](const Request& request) { return api.memory(request.parts[0]); });
  http.route(Method::get, session + "/history",
             [&api](const Request& request) { return api.history(request.parts[0]); });

  const auto file = [&](const char* path, const char* content, const char* type) {
    http.route(Method::get, path, [=](const Request& /*request*/) { return Reply{.body = content, .type = type}; });
  };
  file("/", page::index_html, "text/html; charset=utf-8");
  file("/app.js", page::app_js, "text/javascript; charset=utf-8");
  file("/style.css", page::style_css, "text/css; charset=utf-8");
  http.route_metrics([&runtime] { return runtime.stats(); });
}

}  // namespace server
