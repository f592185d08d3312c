#include "runtime/mpi/job_trace.hpp"

#include <algorithm>
#include <cellflow/error.hpp>
#include <utility>
#include <vector>

#include "runtime/graph/access.hpp"
#include "runtime/graph/plan_owner.hpp"
#include "state/encoding/binary.hpp"

namespace cellflow::detail {
namespace {

// Each rank gets its own range of thread numbers and of span ids.
constexpr std::uint32_t threads_per_rank = 1000;
constexpr unsigned id_bits_per_rank = 40;

Labels& add_tags_to(Labels& labels, const std::vector<std::string>& tags) {
  for (const std::string& tag : tags) labels.add_tag(tag);
  return labels;
}

}  // namespace

JobTrace::JobTrace(std::shared_ptr<TraceWriter> writer, const BatchPlan& plan, const RunOptions& options,
                   std::size_t threads)
    : writer_(std::move(writer)),
      shape_(GraphAccess::owner(plan.plan).plan()->shape),
      buffer_(writer_->buffers()),
      labels_(options.request_id, options.session_id, options.user_id),
      trace_(writer_->level(), writer_, &buffer_, shape_, add_tags_to(labels_, options.tags), threads,
             options.traceparent) {}

void JobTrace::add(int rank, const WorkResults& reply) {
  add_tags_to(labels_, reply.tags);
  for (std::uint64_t lost = 0; lost < reply.lost_spans; ++lost) trace_.count_lost_span();
  std::vector<std::pair<std::uint32_t, TraceEvent>> spans;
  ByteReader reader(reply.spans);
  while (!reader.rest().empty()) {
    auto& [thread, span] = spans.emplace_back();
    span = take_span(reader, thread);
    if (span.node >= shape_->nodes.size()) throw Error("a rank's span fits no node");
  }
  // The writer starts a new row whenever the thread changes, so the spans are grouped by thread.
  std::ranges::stable_sort(spans, {}, [](const auto& entry) { return entry.first; });
  const std::uint64_t base = static_cast<std::uint64_t>(rank) << id_bits_per_rank;
  for (auto& [rank_thread, span] : spans) {
    if (span.is_span()) span.id += base;
    if (span.parent_id != 0) span.parent_id += base;
    const std::uint32_t thread =
        (static_cast<std::uint32_t>(rank) * threads_per_rank) + (rank_thread % threads_per_rank);
    TraceQueue::stand_in_for(buffer_, thread);
    trace_.add(&buffer_, thread, std::move(span));
  }
}

void JobTrace::finish(RunStatus status, const std::string& error) {
  trace_.finish(&buffer_, to_string(status), error, labels_);
  writer_->flush();
}

}  // namespace cellflow::detail
