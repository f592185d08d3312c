#pragma once

#include <cellflow/span.hpp>
#include <memory>
#include <vector>

namespace cellflow::detail {

// Where a State's spans are. The trace layer implements it over a run's records and over the database.
class SpanLog {
 public:
  SpanLog() = default;
  SpanLog(const SpanLog&) = delete;
  SpanLog& operator=(const SpanLog&) = delete;
  virtual ~SpanLog() = default;

  // Only a standalone State's log takes these.
  virtual void record(const Execution& execution);

  // In any order.
  virtual std::vector<Span> spans() const = 0;
};

// Keeps what it is given.
std::unique_ptr<SpanLog> make_memory_span_log(std::string workflow);

// Everything but the id. The maps are cut as values_json() cuts them.
Span to_span(const Execution& execution, const std::string& workflow, std::size_t max_value_bytes);

// A JSON object, or nothing for an empty map. A value longer than `max_value_bytes` is replaced by
// {"$cut": "its start"}, and one whose Codec throws by {"$error": "why"}, so the whole is always valid.
std::string values_json(const Map& values, std::size_t max_value_bytes);

// By start time, and a loop before what it holds.
void sort_into_execution_order(std::vector<Span>& spans);

std::int64_t unix_time_ns() noexcept;

// The message of the exception that is being handled, whatever its type.
std::string current_exception_message();

}  // namespace cellflow::detail
