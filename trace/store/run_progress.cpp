#include "trace/store/run_progress.hpp"

#include <algorithm>
#include <cmath>

#include "state/encoding/text.hpp"
#include "trace/store/saturating.hpp"

namespace cellflow::detail {
namespace {

// A reader gets those of a smaller or unfinished run from its spans.
constexpr std::uint64_t spans_worth_a_histogram = 4096;

}  // namespace

RunInfo::RunInfo() = default;
RunInfo::~RunInfo() = default;

void RunProgress::Totals::add(const TraceEvent& record) {
  if (++spans == 2) durations.add(total_ns);
  if (spans >= 2) durations.add(record.duration_ns);
  if (record.status == SpanStatus::failed) ++failures;
  total_ns = saturating_sum(total_ns, record.duration_ns);
  max_ns = std::max(max_ns, record.duration_ns);
  if (!record.detail) return;
  if (record.detail->attempt != 1) ++retries;
  const Usage& usage = record.detail->usage;
  prompt_tokens = saturating_sum(prompt_tokens, usage.prompt_tokens.value_or(0));
  completion_tokens = saturating_sum(completion_tokens, usage.completion_tokens.value_or(0));
  if (usage.cost && std::isfinite(*usage.cost)) cost += *usage.cost;
}

RunProgress::Totals& RunProgress::totals_of(const TraceEvent& record, PlanTable& plans) {
  if (record.node != TraceEvent::named_in_detail) {
    if (totals.empty()) {
      totals.reserve(plan->name_ids.size());
      for (const std::int64_t name_id : plan->name_ids) totals.push_back({.name_id = name_id});
    }
    return totals[record.node];
  }
  const auto [entry, added] = by_name.try_emplace({record.detail->node, record.detail->parent}, totals.size());
  if (added) totals.push_back({.name_id = plans.name_id(record.detail->node, record.detail->parent)});
  return totals[entry->second];
}

std::string RunProgress::totals_json() const {
  std::string text = "[";
  const auto more = [&](auto number) {
    text += ',';
    append_number(text, number);
  };
  for (const Totals& node : totals) {
    if (node.spans == 0) continue;
    text += text.size() == 1 ? "[" : ",[";
    append_number(text, node.name_id);
    more(node.spans);
    more(node.failures);
    more(node.total_ns);
    more(node.max_ns);
    const bool with_durations = closing && spans >= spans_worth_a_histogram && node.spans > 1;
    if (node.prompt_tokens != 0 || node.completion_tokens != 0 || node.cost != 0 || node.retries != 0 ||
        with_durations) {
      more(node.prompt_tokens);
      more(node.completion_tokens);
      text += ',' + Value(node.cost).to_json();
      more(node.retries);
    }
    if (with_durations) {
      text += ",[";
      append_number(text, node.durations.first_bucket());
      std::ranges::for_each(node.durations.counts(), more);
      text += ']';
    }
    text += ']';
  }
  return text + ']';
}

}  // namespace cellflow::detail
