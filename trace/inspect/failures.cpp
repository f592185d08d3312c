// A failure has mattered if it was its node's last attempt, and the same holds for every span around it. Those are
// found from the top down, a level to a scan.
#include <set>

#include "trace/inspect/queries.hpp"
#include "trace/store/span_scanner.hpp"

namespace cellflow::detail {
namespace {

// The first few by context.
class Earliest {
 public:
  explicit Earliest(std::size_t size) noexcept : size_(size) {}

  bool wants(const RawSpan& span) const noexcept {
    return spans_.size() < size_ || (size_ != 0 && !context_less(last_context_, span.context));
  }

  void add(Span span) {
    spans_.insert(std::move(span));
    if (spans_.size() > size_) spans_.erase(std::prev(spans_.end()));
    last_context_ = spans_.rbegin()->context.to_string();
  }

  const auto& spans() const noexcept { return spans_; }

 private:
  struct Earlier {
    bool operator()(const Span& first, const Span& second) const noexcept {
      return std::tie(first.context, first.start_ns) < std::tie(second.context, second.start_ns);
    }
  };

  std::size_t size_;
  std::multiset<Span, Earlier> spans_;
  std::string last_context_;
};

std::set<std::uint64_t> that_mattered(const SpanScanner& scanner, std::size_t limit) {
  std::set<std::uint64_t> all;
  for (std::set<std::uint64_t> parents{0}; !parents.empty();) {
    Earliest level(limit);
    scanner.scan({.failed = true}, [&](const RawSpan& span) {
      if (span.has_finally_failed() && parents.contains(span.parent_id) && level.wants(span))
        level.add(span.spelled_out());
    });
    parents.clear();
    for (const Span& span : level.spans()) {
      if (all.insert(span.id).second) parents.insert(span.id);
    }
  }
  return all;
}

}  // namespace

std::vector<Span> failures_of(const StoredRun& run, std::size_t limit) {
  SpanScanner scanner(run);
  scanner.cut_off_missing_parents();
  const std::set<std::uint64_t> mattered = that_mattered(scanner, limit);
  Earliest first(limit);
  Earliest others(limit);
  scanner.scan({.failed = true}, [&](const RawSpan& raw) {
    Earliest& group = mattered.contains(raw.id) ? first : others;
    if (raw.status != SpanStatus::failed || !group.wants(raw)) return;
    Span span = raw.spelled_out();
    // The error of a span that failed through another starts with that one's path.
    if (run.nodes[raw.node].stats.kind.empty() || !span.error.starts_with(span.node + '.')) group.add(std::move(span));
  });
  std::vector<Span> spans(first.spans().begin(), first.spans().end());
  spans.insert(spans.end(), others.spans().begin(), others.spans().end());
  spans.resize(std::min(limit, spans.size()));
  return spans;
}

}  // namespace cellflow::detail
