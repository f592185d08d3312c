#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "state/cells/labels.hpp"
#include "state/cells/span_log.hpp"
#include "trace/store/trace_event.hpp"
#include "trace/writer/trace_writer.hpp"

namespace cellflow::detail {

class MemoryLog;

// Traces one run. It holds the run's clock, and sends the run's spans to memory or to the writer.
//
// Threads:  any number may add spans, each with its own buffer. finish() must come after every add().
// Progress: as for TraceQueue::push().
class RunTrace {
 public:
  // `buffer` is the calling thread's buffer, and is null exactly when `writer` is null. Throws what
  // TraceWriter::start_run() throws.
  RunTrace(TraceLevel level, const std::shared_ptr<TraceWriter>& writer, const TraceQueue::Claim* buffer,
           std::shared_ptr<const PlanShape> shape, const Labels& labels, std::size_t threads,
           std::string_view traceparent);
  RunTrace(const RunTrace&) = delete;
  RunTrace& operator=(const RunTrace&) = delete;

  // Hands over the log that State::spans() reads, which is null at level off. The log must outlive the last add().
  std::unique_ptr<SpanLog> take_log() noexcept { return std::move(log_); }

  // The run's id in the database, if it has a row there.
  std::optional<std::int64_t> id() const noexcept { return id_; }

  std::int64_t start_ns() const noexcept { return start_ns_; }

  // Nanoseconds since the run started, on a clock that never jumps.
  std::int64_t now() const noexcept { return at(std::chrono::steady_clock::now()); }
  std::int64_t at(std::chrono::steady_clock::time_point time) const noexcept {
    return std::chrono::nanoseconds(time - start_).count();
  }

  void add(const TraceQueue::Claim* buffer, std::uint32_t thread, TraceEvent&& span) noexcept {
    if (only_totals_ && span.is_span() && span.status == SpanStatus::ok) span.make_tally(1);
    if (only_totals_ && span.form == TraceEvent::Form::part) span.form = TraceEvent::Form::correction;
    if (memory_ != nullptr) {
      keep(thread, std::move(span));
      return;
    }
    span.run = info_;
    writer_->add_span(*buffer, std::move(span));
  }

  // Counts a span that could not be made because memory ran out.
  void count_lost_span() noexcept;

  // `status` must be a string literal.
  void finish(const TraceQueue::Claim* buffer, std::string_view status, std::string_view error,
              const Labels& labels) noexcept;

 private:
  void keep(std::uint32_t thread, TraceEvent&& span) noexcept;

  TraceWriter* writer_;
  bool only_totals_;
  RunInfo* info_ = nullptr;
  MemoryLog* memory_ = nullptr;
  std::unique_ptr<SpanLog> log_;
  std::optional<std::int64_t> id_;
  std::int64_t start_ns_ = unix_time_ns();
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// Cuts an error message to the 16 KiB that the trace keeps.
std::string traced_error(std::string_view message);

}  // namespace cellflow::detail
