#pragma once

#include <cellflow/stats.hpp>
#include <string>

namespace server {

// In Prometheus's text format, version 0.0.4.
std::string prometheus_text(const cellflow::RuntimeStats& stats);

}  // namespace server
