// The timeline of a small run has every span. The timeline of a large run has only its longest spans and its failed
// spans, drawn over time slices that summarise all spans.
#include <algorithm>
#include <cellflow/value.hpp>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <queue>
#include <string>
#include <utility>
#include <vector>

#include "trace/inspect/queries.hpp"
#include "trace/store/saturating.hpp"
#include "trace/store/span_scanner.hpp"

namespace cellflow::detail {
namespace {

constexpr std::size_t most_exact = 20'000;
constexpr std::size_t most_beside_slices = 6'000;
constexpr std::size_t most_slices = 48'000;
constexpr std::size_t most_slices_in_a_lane = 8'192;
constexpr std::int64_t most_threads = 128;
constexpr std::size_t longest_context = 40;

// A lane is one row of the timeline. A thread's lane has the thread's number, and the other lanes have these numbers.
constexpr std::int64_t other_threads_lane = -3;
constexpr std::int64_t enclosing_lane = -2;
constexpr std::int64_t waiting_lane = -1;

struct Slice {
  // Adds busy time. This is a weighted majority vote: if one node has more than half of the time, `node` ends up as
  // that node.
  void add(std::uint32_t by, double ns) noexcept {
    busy_ns += ns;
    lead_ns += by == node ? ns : -ns;
    if (lead_ns < 0) {
      node = by;
      lead_ns = -lead_ns;
    }
  }

  double busy_ns = 0;
  double lead_ns = 0;
  std::uint32_t node = 0;
  std::uint32_t spans = 0;
  std::uint32_t failures = 0;
};

// Divides each lane into equal slices of time, and sums up the spans in each slice.
class Slices {
 public:
  Slices(std::int64_t elapsed_ns, std::size_t count) noexcept
      : count_(count), width_(std::max(1.0, static_cast<double>(elapsed_ns) / static_cast<double>(count))) {}

  void add(std::int64_t lane, std::uint32_t node, double start, double end, bool failed) {
    std::vector<Slice>& slices = lanes_.try_emplace(lane, count_).first->second;
    const auto index = [&](double time) {
      return static_cast<std::size_t>(std::clamp(time / width_, 0.0, static_cast<double>(count_ - 1)));
    };
    ++slices[index(start)].spans;
    if (failed) ++slices[index(end)].failures;
    for (std::size_t i = index(start); i <= index(end); ++i) {
      const double from = static_cast<double>(i) * width_;
      slices[i].add(node, std::max(0.0, std::min(end, from + width_) - std::max(start, from)));
    }
  }

  // Each lane becomes a flat list with four numbers for each slice: the busy time in thousandths, the node, the number
  // of spans that start, and the number of failures.
  Value to_value() const {
    List lanes;
    for (const auto& [lane, slices] : lanes_) {
      List numbers;
      for (const Slice& slice : slices)
        numbers.insert(numbers.end(),
                       {std::llround(1000 * slice.busy_ns / width_), slice.node, slice.spans, slice.failures});
      lanes.emplace_back(List{lane, std::move(numbers)});
    }
    return Map{{"width_ns", width_}, {"lanes", std::move(lanes)}};
  }

 private:
  std::size_t count_;
  double width_;
  std::map<std::int64_t, std::vector<Slice>> lanes_;
};

// Keeps the `size` spans with the highest weights.
class HeaviestSpans {
 public:
  explicit HeaviestSpans(std::size_t size) noexcept : size_(size) {}

  bool wants(std::int64_t weight) const noexcept { return heap_.size() < size_ || weight > heap_.top().weight; }

  void add(std::int64_t weight, Value span) {
    heap_.push({weight, std::move(span)});
    if (heap_.size() > size_) heap_.pop();
  }

  void move_to(List& spans) {
    while (!heap_.empty()) {
      spans.push_back(heap_.top().span);
      heap_.pop();
    }
  }

 private:
  struct Entry {
    bool operator<(const Entry& other) const noexcept { return weight > other.weight; }

    std::int64_t weight;
    Value span;
  };

  std::size_t size_;
  std::priority_queue<Entry> heap_;
};

// Returns the lane for a node's spans, or 0 if each span goes in the lane of its thread.
std::int64_t lane_of_node(const StoredRun::Node& node) {
  if (node.holds_its_thread()) return 0;
  const std::string& kind = node.stats.kind;
  const bool is_a_call = kind.empty() || kind == "function" || kind == "call" || kind == "exec" || kind == "worker";
  return is_a_call ? waiting_lane : enclosing_lane;
}

}  // namespace

Value timeline_of(const StoredRun& run, std::int64_t elapsed_ns, const std::vector<std::uint32_t>& shown) {
  const bool exact = run.summary.span_count <= most_exact;
  Statement thread(*run.connection, "SELECT DISTINCT thread FROM stored_spans WHERE run_id = ? ORDER BY 1 LIMIT ?");
  std::size_t threads = 0;
  std::int64_t last_thread = 0;
  thread.with(run.summary.id, most_threads);
  while (thread.next_row()) {
    last_thread = thread.integer(0);
    ++threads;
  }
  Slices slices(elapsed_ns, std::min(most_slices_in_a_lane, most_slices / (threads + 2)));
  HeaviestSpans longest(exact ? most_exact : most_beside_slices);
  HeaviestSpans failed(exact ? most_exact : most_beside_slices / 4);

  std::vector<std::int64_t> lanes;
  lanes.reserve(run.nodes.size());
  for (const StoredRun::Node& node : run.nodes) lanes.push_back(lane_of_node(node));
  SpanScanner(run).scan({}, [&](const RawSpan& span) {
    const std::int64_t own_lane = span.thread <= last_thread ? span.thread : other_threads_lane;
    const std::int64_t lane = lanes[span.node] != 0 ? lanes[span.node] : own_lane;
    const std::int64_t start_ns = saturating_sum(span.start_ns, -run.summary.start_ns);
    const bool has_failed = span.status == SpanStatus::failed;
    if (!exact && lane != enclosing_lane) {
      const auto start = static_cast<double>(start_ns);
      slices.add(lane, shown[span.node], start, start + static_cast<double>(span.duration_ns), has_failed);
    }
    HeaviestSpans& kept = has_failed ? failed : longest;
    if (!kept.wants(span.duration_ns)) return;
    kept.add(span.duration_ns, List{lane, shown[span.node], start_ns, span.duration_ns, static_cast<int>(span.status),
                                    span.context.substr(0, longest_context)});
  });
  List spans;
  longest.move_to(spans);
  failed.move_to(spans);
  return Map{{"spans", std::move(spans)}, {"slices", exact ? Value() : slices.to_value()}};
}

}  // namespace cellflow::detail
