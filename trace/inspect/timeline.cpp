// The timeline of a small run has every span. The timeline of a large run has only its longest spans and its failed
// spans, drawn over time slices that summarise all spans.
#include <algorithm>
#include <cellflow/value.hpp>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <queue>
#include <set>
#include <string>
#include <string_view>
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
constexpr std::size_t most_threads = 128;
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

  void add(std::int64_t lane, std::uint32_t node, double start, double end, bool is_a_span, bool failed) {
    std::vector<Slice>& slices = lanes_.try_emplace(lane, count_).first->second;
    const auto index = [&](double time) {
      return static_cast<std::size_t>(std::clamp(time / width_, 0.0, static_cast<double>(count_ - 1)));
    };
    if (is_a_span) ++slices[index(start)].spans;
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

// Says how a node's spans are drawn, and counted towards the time that their thread is busy.
struct NodeRole {
  std::int64_t lane = 0;  // 0 if each span goes in the lane of its thread
  bool counts = true;     // false if the time of its spans is counted with a node around it, or those inside it
};

// A loop that does most of its work itself, as a map with only a `yield` does, is drawn on its threads like a call.
std::vector<NodeRole> roles_of(const StoredRun& run, const RunStats& stats) {
  std::map<std::string_view, std::int64_t> lead_of_self;
  for (const NodeStats& node : stats.nodes) {
    lead_of_self[node.node] = saturating_sum(lead_of_self[node.node], node.self_ns);
    lead_of_self[node.parent] = saturating_sum(lead_of_self[node.parent], -node.total_ns);
  }
  std::set<std::string_view> counted_whole;
  std::vector<NodeRole> roles;
  for (const StoredRun::Node& node : run.nodes) {
    const std::string& kind = node.stats.kind;
    const bool is_a_call = kind.empty() || kind == "function" || kind == "call" || kind == "exec" || kind == "worker" ||
                           kind == "http" || kind == "python";
    const bool is_covered = counted_whole.contains(node.stats.parent);
    const bool works_itself = !is_a_call && !node.waits && !is_covered && lead_of_self[node.stats.node] > 0;
    if (is_covered || works_itself) counted_whole.insert(node.stats.node);
    if (node.holds_its_thread() || works_itself) {
      roles.push_back({.lane = 0, .counts = !is_covered});
    } else {
      roles.push_back({.lane = is_a_call ? waiting_lane : enclosing_lane, .counts = is_a_call});
    }
  }
  return roles;
}

class Timeline {
 public:
  // One span, or one part of a loop.
  struct Bar {
    std::uint32_t node;
    std::uint32_t thread;
    NodeRole role;
    std::int64_t start_ns;  // since the run's start
    std::int64_t duration_ns;
    SpanStatus status = SpanStatus::ok;
    std::string_view context{};  // is empty for a part
  };

  Timeline(const std::set<std::int64_t>& threads, std::int64_t elapsed_ns, bool exact,
           const std::vector<std::uint32_t>& shown)
      : shown_(shown),
        exact_(exact),
        last_thread_(threads.empty() ? 0 : *threads.rbegin()),
        slices_(elapsed_ns, std::min(most_slices_in_a_lane, most_slices / (threads.size() + 2))),
        longest_(exact ? most_exact : most_beside_slices),
        failed_(exact ? most_exact : most_beside_slices / 4) {}

  void add(const Bar& bar) {
    const std::int64_t own_lane = bar.thread <= last_thread_ ? bar.thread : other_threads_lane;
    const std::int64_t lane = bar.role.lane != 0 ? bar.role.lane : own_lane;
    const bool has_failed = bar.status == SpanStatus::failed;
    if (bar.role.counts && lane >= 0) busy_ns_[lane] = saturating_sum(busy_ns_[lane], bar.duration_ns);
    if (!exact_ && lane != enclosing_lane) {
      const auto start = static_cast<double>(bar.start_ns);
      const double end = bar.role.counts ? start + static_cast<double>(bar.duration_ns) : start;
      slices_.add(lane, shown_[bar.node], start, end, /*is_a_span=*/!bar.context.empty(), has_failed);
    }
    HeaviestSpans& kept = has_failed ? failed_ : longest_;
    if (!kept.wants(bar.duration_ns)) return;
    kept.add(bar.duration_ns, List{lane, shown_[bar.node], bar.start_ns, bar.duration_ns, static_cast<int>(bar.status),
                                   bar.context.substr(0, longest_context)});
  }

  Value take_value() {
    List spans;
    longest_.move_to(spans);
    failed_.move_to(spans);
    List busy;
    for (const auto& [lane, ns] : busy_ns_) busy.emplace_back(List{lane, ns});
    return Map{
        {"spans", std::move(spans)}, {"slices", exact_ ? Value() : slices_.to_value()}, {"busy", std::move(busy)}};
  }

 private:
  const std::vector<std::uint32_t>& shown_;
  const bool exact_;
  const std::int64_t last_thread_;
  Slices slices_;
  HeaviestSpans longest_;
  HeaviestSpans failed_;
  std::map<std::int64_t, std::int64_t> busy_ns_;
};

}  // namespace

Value timeline_of(const StoredRun& run, const RunStats& stats, const std::vector<std::uint32_t>& shown) {
  const std::vector<NodeRole> roles = roles_of(run, stats);
  std::set<std::int64_t> threads;
  std::vector<std::uint64_t> forked_spans;  // an id is there once for each part
  run.for_each_part([&](const StoredRun::Part& part) {
    if (roles[part.node].lane != 0) return;
    threads.insert(part.thread);
    forked_spans.push_back(part.span_id);
  });
  std::ranges::sort(forked_spans);
  Statement thread(*run.connection, "SELECT DISTINCT thread FROM stored_spans WHERE run_id = ?");
  thread.with(run.summary.id);
  while (thread.next_row()) threads.insert(thread.integer(0));
  while (threads.size() > most_threads) threads.erase(std::prev(threads.end()));

  Timeline timeline(threads, stats.elapsed_ns, run.summary.span_count + forked_spans.size() <= most_exact, shown);
  run.for_each_part([&](const StoredRun::Part& part) {
    if (roles[part.node].lane != 0) return;
    timeline.add({.node = part.node,
                  .thread = part.thread,
                  .role = roles[part.node],
                  .start_ns = part.start_ns,
                  .duration_ns = part.duration_ns});
  });
  SpanScanner(run).scan({}, [&](const RawSpan& span) {
    const bool is_in_parts = !forked_spans.empty() && std::ranges::binary_search(forked_spans, span.id);
    timeline.add({.node = span.node,
                  .thread = span.thread,
                  .role = is_in_parts ? NodeRole{.lane = enclosing_lane, .counts = false} : roles[span.node],
                  .start_ns = saturating_sum(span.start_ns, -run.summary.start_ns),
                  .duration_ns = span.duration_ns,
                  .status = span.status,
                  .context = span.context});
  });
  return timeline.take_value();
}

}  // namespace cellflow::detail
