#pragma once

#include <atomic>
#include <cellflow/detail/atomic.hpp>
#include <cellflow/error.hpp>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "state/cells/span_log.hpp"
#include "state/containers/push_list.hpp"
#include "trace/store/trace_event.hpp"

namespace cellflow::detail {

// Keeps a run's events in memory as they are, and converts them to Spans only when spans() is called.
class MemoryLog final : public SpanLog {
 public:
  MemoryLog(std::shared_ptr<const PlanShape> shape, std::int64_t start_ns) noexcept
      : shape_(std::move(shape)), start_ns_(start_ns) {}

  void add(std::uint32_t thread, TraceEvent&& event) { events_.push({std::move(event), thread}); }

  // Relaxed: the count publishes nothing.
  void count_lost() noexcept { lost_.fetch_add(1, std::memory_order_relaxed); }

  std::vector<Span> spans() const override {
    if (lost() != 0) throw TraceError(std::to_string(lost()) + " spans of this run were lost for want of memory");
    std::vector<Span> all;
    events_.for_each([&](const StoredEvent& stored) {
      if (!stored.event.only_corrects_time()) all.push_back(make_span(stored));
    });
    return all;
  }

  // Visits the events in no particular order. `visit` takes a thread number and a TraceEvent, whose time is relative to
  // start_ns().
  template <class Visit>
  void for_each(Visit visit) const {
    events_.for_each([&](const StoredEvent& stored) { visit(stored.thread, stored.event); });
  }

  std::int64_t start_ns() const noexcept { return start_ns_; }
  // Relaxed: the count publishes nothing.
  std::uint64_t lost() const noexcept { return lost_.load(std::memory_order_relaxed); }

 private:
  struct StoredEvent {
    TraceEvent event;
    std::uint32_t thread;
  };

  Span make_span(const StoredEvent& stored) const {
    const TraceEvent& event = stored.event;
    SpanDetail detail = event.detail ? *event.detail : SpanDetail();
    const bool named = event.node == TraceEvent::named_in_detail;
    return {.node = named ? detail.node : shape_->nodes[event.node].path,
            .parent = named ? detail.parent : shape_->nodes[event.node].parent,
            .context = detail.context_name.empty() ? Context(std::vector(event.path().begin(), event.path().end()))
                                                   : Context(detail.context_name),
            .id = event.id,
            .parent_id = event.parent_id,
            .attempt = detail.attempt,
            .thread = stored.thread,
            .start_ns = start_ns_ + event.start_ns,
            .duration_ns = event.duration_ns,
            .status = event.status,
            .error = std::move(detail.error),
            .usage = std::move(detail.usage),
            .metadata = std::move(detail.metadata),
            .superseded = detail.superseded};
  }

  std::shared_ptr<const PlanShape> shape_;
  std::int64_t start_ns_;
  PushList<StoredEvent> events_;
  Atomic<std::uint64_t> lost_{0};
};

}  // namespace cellflow::detail
