#pragma once

#include <cellflow/error.hpp>

#include "state/cells/span_log.hpp"
#include "state/containers/push_list.hpp"
#include "trace/store/trace_event.hpp"

namespace cellflow::detail {

// Keeps records as they are, and spells them out only when asked.
class MemoryLog final : public SpanLog {
 public:
  MemoryLog(std::shared_ptr<const PlanShape> shape, std::int64_t start_ns) noexcept
      : shape_(std::move(shape)), start_ns_(start_ns) {}

  void add(std::uint32_t thread, TraceEvent&& record) { kept_.push({std::move(record), thread}); }

  void count_lost() noexcept { lost_.fetch_add(1, std::memory_order_relaxed); }  // Relaxed: a count.

  std::vector<Span> spans() const override {
    if (lost() != 0) throw TraceError(std::to_string(lost()) + " spans of this run were lost for want of memory");
    std::vector<Span> all;
    kept_.for_each([&](const Kept& kept) { all.push_back(spell_out(kept)); });
    return all;
  }

  // In no particular order. `visit` takes a thread and a TraceEvent, whose time counts from start_ns().
  template <class Visit>
  void for_each(Visit visit) const {
    kept_.for_each([&](const Kept& kept) { visit(kept.thread, kept.record); });
  }

  std::int64_t start_ns() const noexcept { return start_ns_; }
  std::uint64_t lost() const noexcept { return lost_.load(std::memory_order_relaxed); }  // Relaxed: a count.

 private:
  struct Kept {
    TraceEvent record;
    std::uint32_t thread;
  };

  Span spell_out(const Kept& kept) const {
    const TraceEvent& record = kept.record;
    SpanDetail detail = record.detail ? *record.detail : SpanDetail();
    const bool named = record.node == TraceEvent::named_in_detail;
    return {.node = named ? detail.node : shape_->nodes[record.node].path,
            .parent = named ? detail.parent : shape_->nodes[record.node].parent,
            .context = Context(std::vector(record.path().begin(), record.path().end())),
            .id = record.id,
            .parent_id = record.parent_id,
            .attempt = detail.attempt,
            .thread = kept.thread,
            .start_ns = start_ns_ + record.start_ns,
            .duration_ns = record.duration_ns,
            .status = record.status,
            .error = std::move(detail.error),
            .usage = std::move(detail.usage),
            .metadata = std::move(detail.metadata),
            .superseded = detail.superseded};
  }

  std::shared_ptr<const PlanShape> shape_;
  std::int64_t start_ns_;
  PushList<Kept> kept_;
  Atomic<std::uint64_t> lost_{0};
};

}  // namespace cellflow::detail
