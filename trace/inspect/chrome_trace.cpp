// Writes the Trace Event Format, which Perfetto and chrome://tracing open. Complete events on one thread must nest, so
// only a span that occupied its thread throughout becomes a complete event. A loop, a branch or a wait becomes a pair
// of asynchronous events.
#include <array>
#include <cellflow/value.hpp>
#include <charconv>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "state/encoding/text.hpp"
#include "trace/inspect/queries.hpp"
#include "trace/store/saturating.hpp"
#include "trace/store/span_scanner.hpp"

namespace cellflow::detail {
namespace {

// Builds the JSON of Chrome trace events in `text`, which the caller writes out and clears.
class EventWriter {
 public:
  explicit EventWriter(const StoredRun& run) noexcept : run_(run) {}

  void name(std::string_view what, std::uint32_t thread, const std::string& name) {
    start("M", what, thread);
    text += R"(,"args":)" + Value(Map{{"name", name}}).to_json() + '}';
  }

  void span(const Span& span, bool complete) {
    const std::int64_t start_ns = saturating_sum(span.start_ns, -run_.summary.start_ns);
    start(complete ? "X" : "b", span.node, span.thread);
    time(R"(,"ts":)", start_ns);
    if (complete) {
      time(R"(,"dur":)", span.duration_ns);
    } else {
      pair_id(span);
    }
    arguments(span);
    if (complete) return;
    start("e", span.node, span.thread);
    time(R"(,"ts":)", saturating_sum(start_ns, span.duration_ns));
    pair_id(span);
    text += '}';
  }

  std::string text = R"({"displayTimeUnit":"ns","traceEvents":[)";

 private:
  // Begins an event. Thread ids are offset, because Perfetto treats thread 0 as the kernel's.
  void start(std::string_view phase, std::string_view name, std::uint32_t thread) {
    text += started_ ? ",\n" : "\n";
    started_ = true;
    text.append(R"({"ph":")").append(phase);
    text += R"(","cat":"cellflow","pid":1,"tid":)";
    append_number(text, std::uint64_t{thread} + 2);
    text += R"(,"name":)";
    JsonWriter(text).string(name);
  }

  // Writes a time in microseconds, which is the format's unit.
  void time(std::string_view key, std::int64_t ns) {
    text += key;
    JsonWriter(text).value(static_cast<double>(ns) / 1e3);
  }

  void pair_id(const Span& span) {
    std::array<char, 16> digits{};
    text.append(R"(,"id2":{"local":"0x)")
        .append(digits.data(), std::to_chars(digits.begin(), digits.end(), span.id, 16).ptr)
        .append("\"}");
  }

  void arguments(const Span& span) {
    Map fields{{"context", span.context.to_string()}, {"status", to_string(span.status)}, {"span_id", span.id}};
    if (span.id != 0) fields.set("parent_span_id", span.parent_id);
    if (span.attempt != 1) fields.set("attempt", span.attempt);
    if (!span.error.empty()) fields.set("error", span.error);
    if (!span.usage.model.empty()) fields.set("model", span.usage.model);
    if (span.usage.prompt_tokens) fields.set("prompt_tokens", *span.usage.prompt_tokens);
    if (span.usage.completion_tokens) fields.set("completion_tokens", *span.usage.completion_tokens);
    if (span.usage.cost) fields.set("cost", *span.usage.cost);
    text += R"(,"args":)";
    JsonWriter(text).value(std::move(fields));
    text.pop_back();  // Reopens the object, because the fields below are JSON already.
    if (!span.inputs.empty()) text.append(R"(,"inputs":)").append(span.inputs);
    if (!span.outputs.empty()) text.append(R"(,"outputs":)").append(span.outputs);
    if (!span.metadata.empty()) text.append(R"(,"metadata":)").append(span.metadata);
    text += "}}";
  }

  const StoredRun& run_;
  bool started_ = false;
};

}  // namespace

void write_chrome_trace(const StoredRun& run, std::ostream& out) {
  EventWriter events(run);
  events.name("process_name", 0, run.summary.workflow + ", run " + std::to_string(run.summary.id));
  events.span(whole_run(run), false);
  std::set<std::uint32_t> threads;
  SpanScanner scanner(run);
  scanner.cut_off_missing_parents();
  scanner.scan({}, [&](const RawSpan& span) {
    if (threads.insert(span.thread).second)
      events.name("thread_name", span.thread, "thread " + std::to_string(span.thread));
    events.span(span.to_span(), run.nodes[span.node].holds_its_thread());
    write_text(out, events.text);
    events.text.clear();
  });
  const Map other{{"request_id", run.summary.request_id}, {"start_unix_ns", std::to_string(run.summary.start_ns)}};
  write_text(out, events.text + "\n],\"otherData\":" + Value(other).to_json() + "}\n");
}

}  // namespace cellflow::detail
