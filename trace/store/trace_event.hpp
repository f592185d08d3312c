// What travels from a worker to the writer.
#pragma once

#include <array>
#include <cellflow/detail/atomic.hpp>
#include <cellflow/span.hpp>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "state/cells/labels.hpp"
#include "trace/store/plan_shape.hpp"

namespace cellflow::detail {

struct RunProgress;

// One run, as the writer knows it. Its producer makes it; the writer frees it once its end is committed.
struct RunInfo {
  RunInfo();
  RunInfo(const RunInfo&) = delete;
  RunInfo& operator=(const RunInfo&) = delete;
  ~RunInfo();

  // Set before any record of the run is published.
  std::int64_t id = 0;
  std::shared_ptr<const PlanShape> shape;
  Ids ids;
  std::int64_t start_ns = 0;
  std::vector<std::string> first_tags;
  std::size_t threads = 0;
  std::string traceparent;

  // Set before the run's end is published, and not read until then.
  std::string_view status;  // a literal
  std::string error;
  std::vector<std::string> last_tags;
  std::int64_t duration_ns = 0;

  // Relaxed everywhere: a count. The end's record orders the final value.
  Atomic<std::uint64_t> dropped_spans{0};

  // The writer's alone.
  std::unique_ptr<RunProgress> progress;
  RunInfo* next_ended = nullptr;
};

// The parts of a span that have no fixed size. Most spans have none.
struct SpanDetail {
  std::string error{};
  Usage usage{};
  std::string inputs{};  // JSON or empty, as are the next two
  std::string outputs{};
  std::string metadata{};
  std::vector<std::uint64_t> deep_path{};  // a context that does not fit in the record
  std::string node{};                      // these two for a run that has no plan
  std::string parent{};
  std::uint32_t attempt = 1;
  bool superseded = false;

  std::size_t bytes() const noexcept {
    return sizeof(SpanDetail) + error.size() + usage.model.size() + inputs.size() + outputs.size() + metadata.size() +
           (deep_path.size() * sizeof(std::uint64_t)) + node.size() + parent.size();
  }
};

struct TraceEvent {
  enum class Kind : std::uint8_t { span, run_start, run_end };

  static constexpr std::size_t inline_depth = 5;
  static constexpr std::uint32_t named_in_detail = UINT32_MAX;

  // A path that is too deep for the record makes a detail if there is none.
  void set_path(std::span<const std::uint64_t> path) {
    if (path.size() > inline_depth) return need_detail().deep_path.assign(path.begin(), path.end());
    depth = static_cast<std::uint8_t>(path.size());
    for (std::size_t i = 0; i < path.size(); ++i) inline_path[i] = path[i];
  }

  std::span<const std::uint64_t> path() const noexcept {
    if (detail && !detail->deep_path.empty()) return detail->deep_path;
    return std::span(inline_path).first(depth);
  }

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
  std::array<std::uint64_t, inline_depth> inline_path{};
};

}  // namespace cellflow::detail
