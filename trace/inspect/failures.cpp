// A failure matters to the run if it was its node's last attempt, and every enclosing span also failed on its last
// attempt. Such failures are found from the top of the tree down, with one scan for each level.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "trace/inspect/queries.hpp"
#include "trace/store/span_scanner.hpp"

namespace cellflow::detail {
namespace {

// Keeps the first `size` spans in order of context.
class EarliestSpans {
 public:
  explicit EarliestSpans(std::size_t size) noexcept : size_(size) {}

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

std::set<std::uint64_t> failures_that_mattered(const SpanScanner& scanner, std::size_t limit) {
  std::set<std::uint64_t> all;
  std::set<std::uint64_t> parents{0};
  while (!parents.empty()) {
    EarliestSpans level(limit);
    scanner.scan({.failed = true}, [&](const RawSpan& span) {
      if (span.has_finally_failed() && parents.contains(span.parent_id) && level.wants(span)) level.add(span.to_span());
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
  const std::set<std::uint64_t> mattered = failures_that_mattered(scanner, limit);
  EarliestSpans first(limit);
  EarliestSpans others(limit);
  scanner.scan({.failed = true}, [&](const RawSpan& raw) {
    EarliestSpans& group = mattered.contains(raw.id) ? first : others;
    if (raw.status != SpanStatus::failed || !group.wants(raw)) return;
    Span span = raw.to_span();
    // If a span failed because a span inside it did, its error starts with the path of that inner span.
    if (run.nodes[raw.node].stats.kind.empty() || !span.error.starts_with(span.node + '.')) group.add(std::move(span));
  });
  std::vector<Span> spans(first.spans().begin(), first.spans().end());
  spans.insert(spans.end(), others.spans().begin(), others.spans().end());
  spans.resize(std::min(limit, spans.size()));
  return spans;
}

}  // namespace cellflow::detail
