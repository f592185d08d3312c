#pragma once

#include <cellflow/runtime.hpp>

#include "runtime/http/server.hpp"
#include "server/api.hpp"

namespace server {

// Adds the routes of the API, the page and the metrics. The last two arguments must outlive the server.
void add_routes(cellflow::http::Server& http, const Api& api, const cellflow::Runtime& runtime);

}  // namespace server
