#include "runtime/http/metrics.hpp"

#include <iomanip>
#include <sstream>

namespace cellflow::http {

std::string prometheus_text(const RuntimeStats& stats) {
  std::ostringstream out;
  out << std::setprecision(12);
  std::string name;
  const auto metric = [&](const char* suffix, const char* type, const char* help) {
    name = std::string("cellflow_") + suffix;
    out << "# HELP " << name << ' ' << help << "\n# TYPE " << name << ' ' << type << '\n';
  };
  const auto sample = [&](const char* rest, auto value) { out << name << rest << ' ' << value << '\n'; };
  const auto seconds = [](std::chrono::nanoseconds time) { return std::chrono::duration<double>(time).count(); };

  metric("runs_total", "counter", "Runs that have ended.");
  sample(R"({status="ok"})", stats.ok);
  sample(R"({status="failed"})", stats.failed);
  sample(R"({status="cancelled"})", stats.cancelled);
  sample(R"({status="paused"})", stats.paused);
  metric("refused_runs_total", "counter", "Runs that were refused before they started.");
  sample(R"({reason="overload"})", stats.overloaded);
  sample(R"({reason="other"})", stats.refused);
  metric("runs_in_flight", "gauge", "Runs that are under way.");
  sample("", stats.in_flight);
  metric("runs_queued", "gauge", "Runs that wait for a place.");
  sample("", stats.queued);
  metric("trace_backlog_records", "gauge", "Records that wait for the trace writer.");
  sample("", stats.trace_backlog);
  metric("trace_dropped_total", "counter", "What the trace has left out.");
  sample(R"({kind="span"})", stats.dropped_spans);
  sample(R"({kind="run"})", stats.dropped_runs);

  metric("run_duration_seconds", "histogram", "From the call to the end of a run.");
  std::uint64_t runs = 0;
  for (std::size_t bucket = 0; bucket + 1 < LatencyHistogram::buckets; ++bucket) {
    runs += stats.latency.counts[bucket];
    out << name << R"(_bucket{le=")" << seconds(LatencyHistogram::upper_bound(bucket)) << R"("} )" << runs << '\n';
  }
  runs += stats.latency.counts.back();
  sample(R"(_bucket{le="+Inf"})", runs);
  sample("_sum", seconds(stats.latency.total));
  sample("_count", runs);
  return out.str();
}

}  // namespace cellflow::http
