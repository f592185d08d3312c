#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "state/cells/labels.hpp"
#include "state/cells/span_log.hpp"
#include "trace/store/trace_event.hpp"
#include "trace/writer/trace_writer.hpp"

namespace cellflow::detail {

class MemoryLog;

// One run's side of the trace: its clock, and where its spans go.
//
// Threads:  any number may add spans, each with its own buffer. finish() comes after all of them.
// Progress: as TraceQueue::push().
class RunTrace {
 public:
  // `buffer` is the calling thread's, and null exactly when `writer` is. Throws what TraceWriter::start_run() throws.
  RunTrace(TraceLevel level, const std::shared_ptr<TraceWriter>& writer, const TraceQueue::Claim* buffer,
           std::shared_ptr<const PlanShape> shape, const Labels& labels, std::size_t threads,
           std::string_view traceparent);
  RunTrace(const RunTrace&) = delete;
  RunTrace& operator=(const RunTrace&) = delete;

  // What State::spans() reads from; null at level off. It must outlive the last add().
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
    if (memory_ != nullptr) return keep(thread, std::move(span));
    span.run = info_;
    writer_->add_span(*buffer, std::move(span));
  }

  // For a span that there was no memory to make.
  void count_lost_span() noexcept;

  // `status` is a literal.
  void finish(const TraceQueue::Claim* buffer, std::string_view status, std::string_view error,
              const Labels& labels) noexcept;

 private:
  void keep(std::uint32_t thread, TraceEvent&& span) noexcept;

  TraceWriter* writer_;
  RunInfo* info_ = nullptr;
  MemoryLog* memory_ = nullptr;
  std::unique_ptr<SpanLog> log_;
  std::optional<std::int64_t> id_;
  std::int64_t start_ns_ = unix_time_ns();
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// An error message as the trace keeps it: at most 16 KiB.
std::string traced_error(std::string_view message);

}  // namespace cellflow::detail
