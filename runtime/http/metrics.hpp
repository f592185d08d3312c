#pragma once

#include <cellflow/stats.hpp>
#include <string>

namespace cellflow::http {

// In Prometheus's text format, version 0.0.4.
std::string prometheus_text(const RuntimeStats& stats);

}  // namespace cellflow::http
