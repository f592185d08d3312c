#include "trace/store/run_progress.hpp"

#include <algorithm>
#include <cellflow/value.hpp>
#include <cmath>

#include "state/encoding/text.hpp"
#include "trace/store/saturating.hpp"

namespace cellflow::detail {
namespace {

// A run whose spans are all stored gets stored histograms only when it has finished with at least this many. Otherwise
// a reader builds the histograms from the spans.
constexpr std::uint64_t spans_worth_a_histogram = 4096;

}  // namespace

RunInfo::RunInfo() = default;
RunInfo::~RunInfo() = default;

inline void RunProgress::Totals::add(const TraceEvent& span) {
  const std::uint64_t executions = span.executions();
  const std::int64_t mean_ns =
      executions > 1 ? span.duration_ns / static_cast<std::int64_t>(executions) : span.duration_ns;
  // The histogram starts with the second span. At that point, total_ns is still the duration of the first span.
  if (spans == 1) durations.add(total_ns);
  spans += executions;
  if (spans >= 2) durations.add(mean_ns, executions);
  if (span.status == SpanStatus::failed) ++failures;
  total_ns = saturating_sum(total_ns, span.duration_ns);
  max_ns = std::max(max_ns, mean_ns);
  if (!span.detail) return;
  if (span.detail->attempt != 1) ++retries;
  if (span.detail->metadata.find(R"("cached":true)") != std::string::npos) ++cache_hits;
  const Usage& usage = span.detail->usage;
  prompt_tokens = saturating_sum(prompt_tokens, usage.prompt_tokens.value_or(0));
  completion_tokens = saturating_sum(completion_tokens, usage.completion_tokens.value_or(0));
  if (usage.cost && std::isfinite(*usage.cost)) cost += *usage.cost;
}

inline RunProgress::Totals& RunProgress::totals_of(const TraceEvent& span, PlanTable& plans) {
  if (span.node != TraceEvent::named_in_detail) {
    if (totals.empty()) {
      totals.reserve(plan->name_ids.size());
      for (const std::int64_t name_id : plan->name_ids) totals.push_back({.name_id = name_id});
    }
    return totals[span.node];
  }
  const auto [entry, added] = by_name.try_emplace({span.detail->node, span.detail->parent}, totals.size());
  if (added) totals.push_back({.name_id = plans.name_id(span.detail->node, span.detail->parent)});
  return totals[entry->second];
}

std::int64_t RunProgress::count(const TraceEvent& span, PlanTable& plans) {
  Totals& node = totals_of(span, plans);
  if (span.only_corrects_time()) {
    node.extra_ns = saturating_sum(node.extra_ns, span.duration_ns);
    return node.name_id;
  }
  node.add(span);
  if (span.form == TraceEvent::Form::tally) {
    has_tallies = true;
  } else {
    ++spans;
  }
  return node.name_id;
}

std::string RunProgress::totals_json() const {
  std::string text = "[";
  const auto append_field = [&](auto number) {
    text += ',';
    append_number(text, number);
  };
  for (const Totals& node : totals) {
    if (node.spans == 0) continue;
    text += text.size() == 1 ? "[" : ",[";
    append_number(text, node.name_id);
    append_field(node.spans);
    append_field(node.failures);
    append_field(node.total_ns);
    append_field(node.max_ns);
    const bool with_durations = (has_tallies || (closing && spans >= spans_worth_a_histogram)) && node.spans > 1;
    const bool with_extra = node.extra_ns != 0 || node.cache_hits != 0;
    if (node.prompt_tokens != 0 || node.completion_tokens != 0 || node.cost != 0 || node.retries != 0 ||
        with_durations || with_extra) {
      append_field(node.prompt_tokens);
      append_field(node.completion_tokens);
      text += ',' + Value(node.cost).to_json();
      append_field(node.retries);
    }
    if (with_durations) {
      text += ",[";
      append_number(text, node.durations.first_bucket());
      std::ranges::for_each(node.durations.counts(), append_field);
      text += ']';
    }
    if (with_extra && !with_durations) text += ",null";
    if (with_extra) append_field(node.extra_ns);
    if (node.cache_hits != 0) append_field(node.cache_hits);
    text += ']';
  }
  return text + ']';
}

}  // namespace cellflow::detail
