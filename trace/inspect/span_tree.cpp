// The tree is built level by level. One scan finds the children of the open spans and ranks their iterations, and a
// second scan fetches the chosen iterations. The builder therefore never holds a span that it will not show.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "trace/inspect/queries.hpp"
#include "trace/store/saturating.hpp"
#include "trace/store/span_scanner.hpp"

namespace cellflow::detail {
namespace {

constexpr std::size_t most_spans = 100'000;
constexpr std::size_t most_in_one_context = 2'000;
constexpr std::size_t most_levels = 200;

bool is_within(std::string_view context, std::string_view outer) noexcept {
  return outer == "main" || context == outer || (context.starts_with(outer) && context[outer.size()] == '.');
}

// Returns the context as a RawSpan has it, which is with the escapes of JSON.
std::string stored_text(const Context& context) {
  const std::string json = Value(context.to_string()).to_json();
  return json.substr(1, json.size() - 2);
}

// Keeps the `size` iterations that are most worth showing. An iteration has the rank of its highest-ranked span: failed
// spans rank first, and then slow ones.
class Ranking {
 public:
  explicit Ranking(std::size_t size) noexcept : size_(size) {}

  void add(const RawSpan& span) {
    const bool failed = span.has_finally_failed();
    if (best_.size() == size_ && (size_ == 0 || !Better::is(failed, span.duration_ns, span.context, *best_.rbegin()))) {
      overflowed_ = overflowed_ || !ranks_.contains(span.context);
      return;
    }
    const auto [known, added] = ranks_.try_emplace(std::string(span.context));
    if (!added && !Better::is(failed, span.duration_ns, span.context, *known->second)) return;
    if (!added) best_.erase(known->second);
    known->second = best_.insert({failed, span.duration_ns, known->first}).first;
    if (best_.size() <= size_) return;
    overflowed_ = true;
    const auto worst = best_.extract(std::prev(best_.end()));
    ranks_.erase(ranks_.find(worst.value().context));
  }

  // Maps each chosen context to its position, counted from 1. The order is by rank if iterations were left out, and
  // otherwise by context.
  std::map<std::string, std::size_t, std::less<>> chosen() const {
    std::vector<std::string_view> contexts;
    contexts.reserve(best_.size());
    for (const Rank& rank : best_) contexts.push_back(rank.context);
    if (!overflowed_) std::ranges::sort(contexts, context_less);
    std::map<std::string, std::size_t, std::less<>> positions;
    for (const std::string_view context : contexts) positions.emplace(context, positions.size() + 1);
    return positions;
  }

 private:
  struct Rank {
    bool failed;
    std::int64_t duration_ns;
    std::string_view context;
  };

  struct Better {
    static bool is(bool failed, std::int64_t duration_ns, std::string_view context, const Rank& other) noexcept {
      if (failed != other.failed) return failed;
      if (!failed && duration_ns != other.duration_ns) return duration_ns > other.duration_ns;
      return context_less(context, other.context);
    }
    bool operator()(const Rank& first, const Rank& second) const noexcept {
      return is(first.failed, first.duration_ns, first.context, second);
    }
  };

  std::size_t size_;
  std::set<Rank, Better> best_;
  std::map<std::string, std::set<Rank, Better>::iterator, std::less<>> ranks_;
  bool overflowed_ = false;
};

class TreeBuilder {
 public:
  TreeBuilder(const StoredRun& run, const TreeOptions& options)
      : scanner_(run), wanted_(stored_text(options.context)), iterations_(options.iterations) {
    scanner_.cut_off_missing_parents();
    for (const StoredRun::Node& node : run.nodes) {
      if (node.stats.spans != 0) parents_.insert(node.stats.parent);
      if (node.stats.kind == "recursion") parents_.insert(node.stats.node);  // It is no node's parent by name.
    }
  }

  void fill(SpanTree& root) {
    open_.try_emplace(0, root, iterations_);
    SpanScanner::Hint hint;
    while (!open_.empty()) {
      add_children(hint);
      hint = open_next_level();
      ++level_;
    }
  }

 private:
  // A span whose children are being collected.
  struct Open {
    Open(SpanTree& opened, std::size_t iterations)
        : tree(opened), context(opened.span.context.to_string()), ranking(iterations) {}

    SpanTree& tree;
    std::string context;
    Ranking ranking;
    std::map<std::string, std::size_t, std::less<>> chosen;
  };

  // Adds the children of every open span to the tree.
  void add_children(const SpanScanner::Hint& hint) {
    bool has_iterations = false;
    scan(hint, [&](Open& parent, const RawSpan& span) {
      if (span.context == parent.context) {
        add(parent, span);
        return;
      }
      parent.ranking.add(span);
      has_iterations = true;
    });
    if (!has_iterations) return;
    for (auto& [id, parent] : open_) parent.chosen = parent.ranking.chosen();
    scan(hint, [&](Open& parent, const RawSpan& span) {
      if (span.context == parent.context) return;
      if (parent.chosen.contains(span.context)) {
        add(parent, span);
      } else {
        fold(parent, span);
      }
    });
  }

  template <class Visit>
  void scan(const SpanScanner::Hint& hint, Visit visit) {
    scanner_.scan(hint, [&](const RawSpan& span) {
      const auto parent = open_.find(span.parent_id);
      if (parent != open_.end() && (is_within(span.context, wanted_) || is_within(wanted_, span.context)))
        visit(parent->second, span);
    });
  }

  static void fold(Open& parent, const RawSpan& span) noexcept {
    ++parent.tree.folded_spans;
    if (span.has_finally_failed()) ++parent.tree.folded_failures;
  }

  // Adds the span, or only counts it if the tree is too large. The limits are doubled for a failed span.
  void add(Open& parent, const RawSpan& span) {
    const std::size_t room = span.has_finally_failed() ? 2 : 1;
    const bool crowded = span.context == parent.context && parent.tree.children.size() >= room * most_in_one_context;
    if (crowded || level_ == most_levels || size_ >= room * most_spans) {
      fold(parent, span);
      return;
    }
    parent.tree.children.push_back({span.to_span()});
    ++size_;
  }

  SpanScanner::Hint open_next_level() {
    SpanScanner::Hint hint{.from_ns = INT64_MAX, .to_ns = INT64_MIN};
    const auto finished_level = std::exchange(open_, {});
    for (const auto& entry : finished_level) {
      const Open& parent = entry.second;
      std::ranges::sort(parent.tree.children, {}, [&](const SpanTree& child) {
        const auto position = parent.chosen.find(stored_text(child.span.context));
        return std::tuple(position == parent.chosen.end() ? 0 : position->second, child.span.start_ns, child.span.id);
      });
      for (SpanTree& child : parent.tree.children) {
        if (!parents_.contains(child.span.node) || !opened_.insert(child.span.id).second) continue;
        open_.try_emplace(child.span.id, child, iterations_);
        hint.from_ns = std::min(hint.from_ns, child.span.start_ns);
        hint.to_ns = std::max(hint.to_ns, saturating_sum(child.span.start_ns, child.span.duration_ns));
      }
    }
    return hint;
  }

  SpanScanner scanner_;
  const std::string wanted_;
  const std::size_t iterations_;
  std::set<std::string_view> parents_;
  std::unordered_map<std::uint64_t, Open> open_;
  std::set<std::uint64_t> opened_{0};  // guards against a cycle of parents in a damaged file
  std::size_t size_ = 0;
  std::size_t level_ = 0;
};

// Removes the subtrees that have no span within `context`. Returns whether anything is left.
bool keep_only(SpanTree& tree, const std::string& context) {
  if (is_within(tree.span.context.to_string(), context)) return true;
  std::vector<SpanTree> kept;
  for (SpanTree& child : tree.children) {
    if (keep_only(child, context)) kept.push_back(std::move(child));
  }
  tree.children = std::move(kept);
  return !tree.children.empty();
}

SpanStatus span_status_of(RunStatus status) noexcept {
  if (status == RunStatus::failed || status == RunStatus::crashed) return SpanStatus::failed;
  if (status == RunStatus::ok || status == RunStatus::running) return SpanStatus::ok;
  return SpanStatus::cancelled;
}

}  // namespace

Span whole_run(const StoredRun& run) {
  const RunStatus status = run.summary.status;
  return {.node = run.summary.workflow,
          .start_ns = run.summary.start_ns,
          .duration_ns = run.elapsed_ns(),
          .status = span_status_of(status),
          .error = status == RunStatus::crashed ? "its process died" : run.summary.error};
}

SpanTree tree_of(const StoredRun& run, const TreeOptions& options) {
  SpanTree root{whole_run(run)};
  TreeBuilder(run, options).fill(root);
  keep_only(root, options.context.to_string());
  return root;
}

}  // namespace cellflow::detail
