// Writes OTLP/JSON, in which ids are hex, enumerations are numbers, and 64-bit integers are decimal strings.
#include <algorithm>
#include <cellflow/value.hpp>
#include <cellflow/version.hpp>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "state/cells/labels.hpp"
#include "state/encoding/binary.hpp"
#include "state/encoding/text.hpp"
#include "trace/inspect/queries.hpp"
#include "trace/store/saturating.hpp"
#include "trace/store/span_scanner.hpp"
#include "trace/store/traceparent.hpp"

namespace cellflow::detail {
namespace {

constexpr int kind_internal = 1;
constexpr int status_error = 2;

// Where requests are split at all, they stay below the 4 MiB that strict collectors take.
constexpr std::size_t most_line_bytes = 4'000'000;

// Builds a list of OTLP attributes.
class Attributes {
 public:
  void text(std::string_view key, std::string_view value) {
    if (!value.empty()) add(key, "stringValue", value);
  }

  template <class Integer>
  void integer(std::string_view key, Integer value) {
    add(key, "intValue", std::to_string(value));
  }

  void add(std::string_view key, const char* type, Value value) {
    all.emplace_back(Map{{"key", key}, {"value", Map{{type, std::move(value)}}}});
  }

  List all;
};

// The conventions ask for one of few values, and have "_OTHER" for an error of no known kind.
const char* error_type_of(std::string_view error) noexcept {
  const bool is_timeout =
      error.find("timed out after ") != std::string_view::npos || error.ends_with("the deadline has passed");
  if (is_timeout) return "timeout";
  return error.ends_with("out of memory") ? "out_of_memory" : "_OTHER";
}

Attributes attributes_of(const Span& span) {
  Attributes attributes;
  attributes.text("cellflow.context", span.context.to_string());
  attributes.text("cellflow.status", to_string(span.status));
  attributes.integer("cellflow.attempt", span.attempt);
  attributes.integer("thread.id", span.thread);
  attributes.text("gen_ai.request.model", span.usage.model);
  if (span.usage.prompt_tokens) attributes.integer("gen_ai.usage.input_tokens", *span.usage.prompt_tokens);
  if (span.usage.completion_tokens) attributes.integer("gen_ai.usage.output_tokens", *span.usage.completion_tokens);
  if (span.usage.cost) attributes.add("cellflow.cost", "doubleValue", *span.usage.cost);
  attributes.text("cellflow.inputs", span.inputs);
  attributes.text("cellflow.outputs", span.outputs);
  attributes.text("cellflow.metadata", span.metadata);
  return attributes;
}

Attributes attributes_of(const TracedRun& run) {
  Attributes attributes;
  attributes.integer("cellflow.run_id", run.id);
  attributes.text("cellflow.request_id", run.request_id);
  attributes.text("cellflow.status", to_string(run.status));
  attributes.integer("cellflow.dropped_spans", run.dropped_spans);
  // An id that was made up stands for no real session or person.
  attributes.text(is_generated_id(run.session_id) ? "cellflow.session_id" : "session.id", run.session_id);
  attributes.text(is_generated_id(run.user_id) ? "cellflow.user_id" : "user.id", run.user_id);
  List tags;
  for (const std::string& tag : run.tags) tags.emplace_back(Map{{"stringValue", tag}});
  if (!tags.empty()) attributes.add("cellflow.tags", "arrayValue", Map{{"values", std::move(tags)}});
  return attributes;
}

// Writes spans as lines that are each one ExportTraceServiceRequest. The ids are derived from stored data, so exporting
// a run again gives the same ids.
class RequestWriter {
 public:
  RequestWriter(const TracedRun& run, std::ostream& out, std::size_t spans_per_line)
      : out_(out),
        spans_per_line_(spans_per_line),
        seed_(digest(Value(List{run.request_id, run.id, run.start_ns}))),
        trace_id_(run.traceparent.empty()
                      ? in_hexadecimal(combine_digests(seed_, 1)) + in_hexadecimal(combine_digests(seed_, 2) | 1U)
                      : std::string(trace_id_of(run.traceparent))) {
    Attributes resource;
    resource.text("service.name", run.workflow);
    opening_ = R"({"resourceSpans":[{"resource":)" + Value(Map{{"attributes", resource.all}}).to_json() +
               R"(,"scopeSpans":[{"scope":{"name":"cellflow","version":")" CELLFLOW_VERSION R"("},"spans":[)";
  }

  // Returns an id that is unique within the run, is never zero, and differs from the ids of other runs in the same
  // trace.
  std::string span_id(std::uint64_t id) const { return in_hexadecimal((seed_ + id) | (std::uint64_t{1} << 63U)); }

  void add(const Span& span, std::string_view parent_id, Attributes attributes) {
    if (span.status == SpanStatus::failed) attributes.text("error.type", error_type_of(span.error));
    const auto time = [](std::int64_t ns) { return std::to_string(std::max<std::int64_t>(ns, 0)); };
    Map fields{{"traceId", trace_id_}, {"spanId", span_id(span.id)}};
    if (!parent_id.empty()) fields.set("parentSpanId", parent_id);
    fields.set("name", span.node);
    fields.set("kind", kind_internal);
    fields.set("startTimeUnixNano", time(span.start_ns));
    fields.set("endTimeUnixNano", time(saturating_sum(span.start_ns, span.duration_ns)));
    fields.set("attributes", std::move(attributes.all));
    if (span.status == SpanStatus::failed) fields.set("status", Map{{"code", status_error}, {"message", span.error}});
    const std::string text = Value(std::move(fields)).to_json();
    if (spans_per_line_ != SIZE_MAX && line_bytes_ + text.size() > most_line_bytes) end_line();
    write_text(out_, (in_line_ == 0 ? opening_ : ",") + text);
    line_bytes_ += text.size() + 1;
    ++in_line_;
    if (in_line_ >= spans_per_line_) end_line();
  }

  void end_line() {
    if (in_line_ == 0) return;
    in_line_ = 0;
    line_bytes_ = 0;
    write_text(out_, "]}]}]}\n");
  }

 private:
  std::ostream& out_;
  const std::size_t spans_per_line_;
  const std::uint64_t seed_;
  const std::string trace_id_;
  std::string opening_;
  std::size_t in_line_ = 0;
  std::size_t line_bytes_ = 0;
};

}  // namespace

void write_otlp(const StoredRun& run, std::ostream& out, const OtlpOptions& options) {
  TracedRun summary = run.summary;
  summary.traceparent = checked_traceparent(summary.traceparent);
  RequestWriter request(summary, out, options.spans_per_line);
  request.add(whole_run(run), summary.traceparent.empty() ? "" : parent_id_of(summary.traceparent),
              attributes_of(summary));
  SpanScanner scanner(run);
  scanner.cut_off_missing_parents();
  scanner.scan({}, [&](const RawSpan& raw) {
    const Span span = raw.to_span();
    request.add(span, request.span_id(span.parent_id), attributes_of(span));
  });
  request.end_line();
}

}  // namespace cellflow::detail
