#include "state/cells/span_log.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <atomic>
#include <cellflow/detail/atomic.hpp>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <new>
#include <string>
#include <string_view>
#include <tuple>
#include <typeinfo>
#include <utility>

#include "state/containers/push_list.hpp"
#include "state/encoding/text.hpp"

namespace cellflow {

std::string_view to_string(SpanStatus status) noexcept {
  switch (status) {
    case SpanStatus::ok: return "ok";
    case SpanStatus::failed: return "failed";
    case SpanStatus::cancelled: break;
  }
  return "cancelled";
}

namespace detail {
namespace {

// The log of a standalone State that has no database.
class MemorySpanLog final : public SpanLog {
 public:
  explicit MemorySpanLog(std::string workflow) noexcept : workflow_(std::move(workflow)) {}

  void record(const Execution& execution) override {
    Span span = to_span(execution, workflow_, std::string::npos);
    // Relaxed: the id only has to be unique.
    span.id = next_id_.fetch_add(1, std::memory_order_relaxed);
    spans_.push(std::move(span));
  }

  std::vector<Span> spans() const override {
    std::vector<Span> all;
    spans_.for_each([&](const Span& span) { all.push_back(span); });
    return all;
  }

 private:
  std::string workflow_;
  Atomic<std::uint64_t> next_id_{1};
  PushList<Span> spans_;
};

std::string value_json(const Value& value, std::size_t max_bytes) {
  std::string text;
  try {
    JsonWriter json(text, max_bytes);
    json.value(value);
    return json.full() ? Value(Map{{"$cut", utf8_prefix(text, max_bytes)}}).to_json() : text;
  } catch (...) {
    return Value(Map{{"$error", current_exception_message()}}).to_json();
  }
}

}  // namespace

void SpanLog::record(const Execution& execution) {
  throw Error("cannot record " + in_quotes(execution.node) + ": the spans of a run are recorded by its Runtime");
}

std::unique_ptr<SpanLog> make_memory_span_log(std::string workflow) {
  return std::make_unique<MemorySpanLog>(std::move(workflow));
}

Span to_span(const Execution& execution, const std::string& workflow, std::size_t max_value_bytes) {
  return {.node = execution.node,
          .parent = execution.parent.empty() ? workflow : execution.parent,
          .context = execution.context,
          .start_ns = execution.start_ns != 0 ? execution.start_ns : unix_time_ns() - execution.duration_ns,
          .duration_ns = execution.duration_ns,
          .status = execution.error.empty() ? SpanStatus::ok : SpanStatus::failed,
          .error = execution.error,
          .usage = execution.usage,
          .inputs = values_json(execution.inputs, max_value_bytes),
          .outputs = values_json(execution.outputs, max_value_bytes),
          .metadata = values_json(execution.metadata, max_value_bytes)};
}

std::string values_json(const Map& values, std::size_t max_value_bytes) {
  std::string text;
  if (!values.empty()) {
    JsonWriter(text).object(values, [&](const Value& value) { text += value_json(value, max_value_bytes); });
  }
  return text;
}

void sort_into_execution_order(std::vector<Span>& spans) {
  std::ranges::sort(spans, {}, [](const Span& span) { return std::tuple(span.start_ns, span.id); });
}

std::int64_t unix_time_ns() noexcept {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string current_exception_message() {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return "out of memory";
  } catch (const std::exception& error) {
    return error.what();
  } catch (const std::string& text) {
    return text;
  } catch (const char* text) {
    return text;
  } catch (...) {
    const std::type_info* type = abi::__cxa_current_exception_type();
    return "an exception of type " + (type != nullptr ? type_name(*type) : "unknown");
  }
}

}  // namespace detail
}  // namespace cellflow
