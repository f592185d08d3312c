#pragma once

#include <cellflow/span.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace cellflow::detail {

// Gives access to a State's spans. The trace layer has one implementation that reads a run's events from memory, and
// one that reads the database.
class SpanLog {
 public:
  SpanLog() = default;
  SpanLog(const SpanLog&) = delete;
  SpanLog& operator=(const SpanLog&) = delete;
  virtual ~SpanLog() = default;

  // Adds a span. Only the log of a standalone State supports this; the default implementation throws Error.
  virtual void record(const Execution& execution);

  // Returns the spans in no particular order.
  virtual std::vector<Span> spans() const = 0;
};

// Makes a log that keeps every recorded span in memory.
std::unique_ptr<SpanLog> make_memory_span_log(std::string workflow);

// Fills in every field of the span except the id. Long values in the maps are cut as in values_json().
Span to_span(const Execution& execution, const std::string& workflow, std::size_t max_value_bytes);

// Returns a JSON object, or an empty string for an empty map. A value longer than `max_value_bytes` is replaced by
// {"$cut": "its start"}, and a value whose Codec throws by {"$error": "why"}, so the result is always valid JSON.
std::string values_json(const Map& values, std::size_t max_value_bytes);

// Sorts by start time and then by id, which puts a loop's span before the spans inside the loop.
void sort_into_execution_order(std::vector<Span>& spans);

std::int64_t unix_time_ns() noexcept;

// The message of the exception that is being handled, whatever its type.
std::string current_exception_message();

}  // namespace cellflow::detail
