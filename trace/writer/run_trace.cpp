#include "trace/writer/run_trace.hpp"

#include <cstddef>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include "state/encoding/text.hpp"
#include "trace/store/span_scanner.hpp"
#include "trace/store/traceparent.hpp"
#include "trace/writer/memory_log.hpp"

namespace cellflow::detail {
namespace {

// Reads a run's spans back from the database, which may have been closed since.
class StoredLog final : public SpanLog {
 public:
  explicit StoredLog(const std::shared_ptr<TraceWriter>& writer) : writer_(writer), path_(writer->path()) {}

  void set_run(std::int64_t id) noexcept { run_id_ = id; }

  std::vector<Span> spans() const override {
    if (const std::shared_ptr<TraceWriter> writer = writer_.lock()) writer->flush();
    ReadableDatabase database(path_);
    const Snapshot snapshot(database);
    std::vector<Span> all;
    if (const std::optional<StoredRun> run = StoredRun::find(snapshot, run_id_))
      SpanScanner(*run).scan({}, [&](const RawSpan& span) { all.push_back(span.to_span()); });
    return all;
  }

 private:
  std::weak_ptr<TraceWriter> writer_;
  std::string path_;
  std::int64_t run_id_ = 0;
};

}  // namespace

RunTrace::RunTrace(TraceLevel level, const std::shared_ptr<TraceWriter>& writer, const TraceQueue::Claim* buffer,
                   std::shared_ptr<const PlanShape> shape, const Labels& labels, std::size_t threads,
                   std::string_view traceparent)
    : writer_(writer.get()), only_totals_(level == TraceLevel::totals) {
  if (level == TraceLevel::memory || (level != TraceLevel::off && !writer)) {
    auto log = std::make_unique<MemoryLog>(shape, start_ns_);
    memory_ = log.get();
    log_ = std::move(log);
  }
  if (!writer) return;

  auto stored = level >= TraceLevel::spans ? std::make_unique<StoredLog>(writer) : nullptr;
  auto info = std::make_unique<RunInfo>();
  info->shape = std::move(shape);
  info->ids = labels.ids();
  info->start_ns = start_ns_;
  info->first_tags = labels.tags();
  info->threads = threads;
  info->traceparent = checked_traceparent(traceparent);
  info_ = writer->start_run(*buffer, std::move(info));  // Nothing may throw from here on.
  if (info_ != nullptr) id_ = info_->id;
  if (stored) {
    stored->set_run(id_.value_or(0));
    log_ = std::move(stored);
  }
}

void RunTrace::keep(std::uint32_t thread, TraceEvent&& span) noexcept {
  const bool counts = !span.only_corrects_time();
  try {
    memory_->add(thread, std::move(span));
  } catch (const std::bad_alloc&) {
    if (counts) count_lost_span();
  }
}

void RunTrace::count_lost_span() noexcept {
  if (memory_ != nullptr) {
    memory_->count_lost();
  } else {
    writer_->count_dropped_span(info_);
  }
}

void RunTrace::finish(const TraceQueue::Claim* buffer, std::string_view status, std::string_view error,
                      const Labels& labels) noexcept {
  if (info_ == nullptr) return;
  info_->duration_ns = now();
  info_->status = status;
  try {
    info_->error = traced_error(error);
    info_->last_tags = labels.tags();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the run must end, even with only its status
  }
  RunInfo* const ended = std::exchange(info_, nullptr);
  writer_->end_run(*buffer, ended);
}

std::string traced_error(std::string_view message) {
  constexpr std::size_t longest = std::size_t{16} * 1024;
  return message.size() <= longest ? std::string(message) : std::string(utf8_prefix(message, longest)) + "...";
}

}  // namespace cellflow::detail
