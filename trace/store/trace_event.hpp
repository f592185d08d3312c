// The events that the trace queue carries from the threads of a run to the writer thread.
#pragma once

#include <array>
#include <cellflow/detail/atomic.hpp>
#include <cellflow/span.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "state/cells/labels.hpp"
#include "trace/store/plan_shape.hpp"

namespace cellflow::detail {

struct RunProgress;
struct StoredPlan;

// The writer's information about one run. The thread that starts the run creates it, and the writer frees it once the
// run's end is committed.
struct RunInfo {
  RunInfo();
  RunInfo(const RunInfo&) = delete;
  RunInfo& operator=(const RunInfo&) = delete;
  ~RunInfo();

  // These members are set before any event of the run is published.
  std::int64_t id = 0;
  std::shared_ptr<const PlanShape> shape;
  Ids ids;
  std::int64_t start_ns = 0;
  std::vector<std::string> first_tags;
  std::size_t threads = 0;
  std::string traceparent;

  // These members are set before the run_end event is published, and are not read until then.
  std::string_view status;  // a string literal
  std::string error;
  std::vector<std::string> last_tags;
  std::int64_t duration_ns = 0;

  // Every access is relaxed, because the count publishes nothing. The run_end event orders the final value.
  Atomic<std::uint64_t> dropped_spans{0};

  // The writer sets this once it has stored the run's plan. It points into `progress`.
  Atomic<const StoredPlan*> stored_plan{nullptr};

  // Only the writer thread uses these members.
  std::unique_ptr<RunProgress> progress;
  RunInfo* next_ended = nullptr;
};

// The parts of a span that have no fixed size. Most spans have none.
struct SpanDetail {
  std::string error{};
  Usage usage{};
  std::string inputs{};  // `inputs`, `outputs` and `metadata` are each JSON or empty
  std::string outputs{};
  std::string metadata{};
  std::vector<std::uint64_t> deep_path{};  // a context that is too deep for TraceEvent::inline_path
  std::string node{};                      // This and the next two are used by a run that has no plan
  std::string parent{};
  std::string context_name{};
  std::uint32_t attempt = 1;
  bool superseded = false;

  std::size_t bytes() const noexcept {
    return sizeof(SpanDetail) + error.size() + usage.model.size() + inputs.size() + outputs.size() + metadata.size() +
           (deep_path.size() * sizeof(std::uint64_t)) + node.size() + parent.size() + context_name.size();
  }
};

// One item in the trace queue: a finished span, or the start or end of a run.
struct TraceEvent {
  enum class Kind : std::uint8_t { span, run_start, run_end };

  // What an event of the kind `span` stands for. The last two say how much longer or shorter than its span a node's
  // threads have worked, which differs wherever the node has forked.
  enum class Form : std::uint8_t {
    span,
    tally,       // see make_tally()
    part,        // one task's share in a loop that has forked; parent_id is the id of the loop's span
    correction,  // only a duration, which may be negative
  };

  static constexpr std::size_t inline_depth = 5;
  static constexpr std::uint32_t named_in_detail = UINT32_MAX;

  // A path that is too deep for inline_path is stored in the detail, which is created if necessary.
  void set_path(std::span<const std::uint64_t> path) {
    if (path.size() > inline_depth) {
      need_detail().deep_path.assign(path.begin(), path.end());
      return;
    }
    depth = static_cast<std::uint8_t>(path.size());
    for (std::size_t i = 0; i < path.size(); ++i) inline_path[i] = path[i];
  }

  std::span<const std::uint64_t> path() const noexcept {
    if (detail && !detail->deep_path.empty()) return detail->deep_path;
    return std::span(inline_path).first(depth);
  }

  // A tally stands for executions that have succeeded. It counts in its node's totals, and is not stored itself. It has
  // no id, so that member holds the number of executions, and duration_ns is the sum of their times.
  void make_tally(std::uint64_t count) noexcept {
    form = Form::tally;
    id = count;
  }

  std::uint64_t executions() const noexcept { return form == Form::tally ? id : 1; }

  bool is_span() const noexcept { return form == Form::span; }
  bool only_corrects_time() const noexcept { return form >= Form::part; }

  SpanDetail& need_detail() {
    if (!detail) detail = std::make_unique<SpanDetail>();
    return *detail;
  }

  RunInfo* run = nullptr;
  std::uint64_t id = 0;
  std::uint64_t parent_id = 0;
  std::int64_t start_ns = 0;  // since the run's start
  std::int64_t duration_ns = 0;
  std::unique_ptr<SpanDetail> detail{};
  std::uint32_t node = 0;
  Kind kind = Kind::span;
  SpanStatus status = SpanStatus::ok;
  std::uint8_t depth = 0;
  Form form = Form::span;
  std::array<std::uint64_t, inline_depth> inline_path{};
};

}  // namespace cellflow::detail
