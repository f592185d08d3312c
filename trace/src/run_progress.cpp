#include "run_progress.hpp"

#include <algorithm>
#include <cmath>

#include "text.hpp"

namespace cellflow::detail {
namespace {

// Counts come from users, so a sum of them must not overflow.
void add_saturating(std::int64_t& sum, std::int64_t more) noexcept {
  if (__builtin_add_overflow(sum, more, &sum)) sum = more < 0 ? INT64_MIN : INT64_MAX;
}

}  // namespace

RunInfo::RunInfo() = default;
RunInfo::~RunInfo() = default;

void RunProgress::Totals::add(const Record& record) noexcept {
  ++spans;
  if (record.status == SpanStatus::failed) ++failures;
  add_saturating(total_ns, record.duration_ns);
  max_ns = std::max(max_ns, record.duration_ns);
  if (!record.detail) return;
  const Usage& usage = record.detail->usage;
  add_saturating(prompt_tokens, usage.prompt_tokens.value_or(0));
  add_saturating(completion_tokens, usage.completion_tokens.value_or(0));
  if (usage.cost && std::isfinite(*usage.cost)) cost += *usage.cost;
}

RunProgress::Totals& RunProgress::totals_of(const Record& record, PlanTable& plans) {
  if (record.node != Record::named_in_detail) {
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
    if (node.prompt_tokens != 0 || node.completion_tokens != 0 || node.cost != 0) {
      more(node.prompt_tokens);
      more(node.completion_tokens);
      text += ',' + Value(node.cost).to_json();
    }
    text += ']';
  }
  return text + ']';
}

}  // namespace cellflow::detail
