#include "runtime/cli/run_summary.hpp"

#include <sstream>
#include <utility>

#include "runtime/cli/layout.hpp"

namespace cellflow::detail {
namespace {

std::string counts_text(const CallCounts& counts) {
  std::ostringstream text;
  text << counted(counts.made, "call") << " made";
  if (counts.requests != counts.made) text << " in " << counted(counts.requests, "request");
  if (counts.failed != 0) text << " (" << counts.failed << " failed)";
  text << ", " << counts.resumed << " resumed, " << counts.cached << " cached";
  const Usage& usage = counts.usage;
  if (usage.prompt_tokens || usage.completion_tokens)
    text << "; " << usage.prompt_tokens.value_or(0) << " + " << usage.completion_tokens.value_or(0) << " tokens";
  if (usage.cost) text << "; cost " << *usage.cost;
  return text.str();
}

Map usage_json(const Usage& usage) {
  return {{"prompt_tokens", Value::of(usage.prompt_tokens)},
          {"completion_tokens", Value::of(usage.completion_tokens)},
          {"cost", Value::of(usage.cost)}};
}

}  // namespace

RunSummary::RunSummary(const Batch& batch, std::string workflow, std::chrono::steady_clock::time_point start)
    : workflow_(std::move(workflow)),
      counts_(batch.counts()),
      duration_(std::chrono::steady_clock::now() - start),
      part_read_(batch.progress()) {
  for (const auto& [node, account] : batch.plan().calls->ledger) calls_.emplace(node, account.counts());
}

std::string RunSummary::records() const {
  std::ostringstream text;
  text << workflow_ << ": " << counts_.all() << (counts_.all() == 1 ? " record, " : " records, ") << counts_.succeeded
       << " ok, ";
  if (counts_.dropped != 0) text << counts_.dropped << " dropped, ";
  if (counts_.paused != 0) text << counts_.paused << " paused, ";
  text << counts_.failed << " failed";
  if (counts_.resumed != 0) text << " (" << counts_.resumed << " from an earlier run)";
  text << " in " << fixed_text(std::chrono::duration<double>(duration_).count(), 2) << " s";
  if (counts_.guarded_cells != 0) {
    text << "; " << counted(counts_.guarded_cells, "cell")
         << " that a spreadsheet would take for a formula got a ' in front, which --raw-csv leaves out";
  }
  return text.str();
}

CallCounts RunSummary::all_calls() const {
  CallAccount sum;
  for (const auto& entry : calls_) sum.add(entry.second);
  return sum.counts();
}

std::string RunSummary::progress() const {
  std::string text = records();
  if (part_read_ >= 0) text += ", " + std::to_string(static_cast<int>(100 * part_read_)) + "% read";
  return calls_.empty() ? text : text + "; " + counts_text(all_calls());
}

std::string RunSummary::calls() const {
  std::string text;
  for (const auto& [node, counts] : calls_) {
    if (counts.made + counts.resumed + counts.cached == 0) continue;
    text.append(text.empty() ? "  " : "\n  ").append(node).append(": ").append(counts_text(counts));
  }
  return text;
}

Map RunSummary::to_json(const char* status) const {
  Map calls;
  for (const auto& [node, counts] : calls_) {
    Map usage = usage_json(counts.usage);
    usage.set("model", counts.usage.model.empty() ? Value() : Value(counts.usage.model));
    calls.set(node, Map{{"made", counts.made},
                        {"requests", counts.requests},
                        {"failed", counts.failed},
                        {"resumed", counts.resumed},
                        {"cached", counts.cached},
                        {"usage", std::move(usage)}});
  }
  return {{"workflow", workflow_},      {"status", status},
          {"records", counts_.all()},   {"ok", counts_.succeeded},
          {"dropped", counts_.dropped}, {"failed", counts_.failed},
          {"resumed", counts_.resumed}, {"duration_ns", duration_.count()},
          {"calls", std::move(calls)},  {"usage", usage_json(all_calls().usage)},
          {"paused", counts_.paused}};
}

}  // namespace cellflow::detail
