#include "runtime/batch/batch_plan.hpp"

#include <atomic>
#include <cstdint>
#include <utility>

#include "runtime/batch/json_output.hpp"
#include "runtime/graph/value_graph.hpp"
#include "runtime/records/json.hpp"

namespace cellflow::detail {
namespace {

// Returns the record that is a helper's first argument.
const InputRecord& record_in(const cel::Scope& scope) noexcept {
  return read<InputRecord>(scope.arguments[0].in(scope.levels));
}

void index_records(const Value& records, std::vector<std::uint64_t>& indices) {
  indices.clear();
  for (const InputRecord& record : read<std::vector<InputRecord>>(records)) indices.push_back(record.index);
}

// Declares the workflow for one record. The result is the record's JSON line, or null if `where` drops the record.
Node run_record(ValueGraph& graph, Lowering& lowering, const WorkflowSpec& spec, const Map& params, const Node& record,
                const BatchParts& parts) {
  const auto parse = [parse_text = parts.read](cel::Scope& scope, Value* values) {
    if (record_in(scope).problem != nullptr) throw Error(record_in(scope).problem);
    parse_text(record_in(scope).text, values);
  };
  const auto json_output = [&](const NameScope& scope) {
    Binder names = lowering.binder(scope, "the outputs");
    NamedTerms terms = lowering.compile_outputs(spec, names);
    return graph.helper(names.arguments(), json_line_of(std::move(terms)));
  };
  return lowering.per_record(spec, params, {record}, parse, json_output);
}

// Declares a branch that takes `run` only for a record that is neither saved nor recalled.
Node unless_skipped(ValueGraph& graph, const Node& record, const ValueGraph::Body& run) {
  const auto is_skipped = [](cel::Scope& scope) -> Value {
    const InputRecord& input = record_in(scope);
    // Relaxed: the flag is only a hint to save work, and publishes no data.
    return input.saved.has_value() || (input.recalled != nullptr && input.recalled->load(std::memory_order_relaxed));
  };
  const auto skipped_result = [](cel::Scope& scope) {
    const std::optional<std::string_view>& output = record_in(scope).saved;
    if (!output) return Value(false);  // The record was recalled.
    return output->empty() ? Value() : Value(*output);
  };
  const ValueGraph::Arm skip{.condition = [&] { return graph.condition({record}, function_of(is_skipped)); },
                             .body = [&] { return graph.helper({record}, function_of(skipped_result)); }};
  return graph.branch({skip, ValueGraph::Arm{.body = run}});
}

// Appends the CSV row to a record's JSON line. The row is made from the JSON, so that a saved result can be written in
// either format.
Node with_csv(ValueGraph& graph, const Node& json, const CsvStyle& style) {
  const auto append_row = [style](cel::Scope& scope) -> Value {
    const Value& line = scope.arguments[0].in(scope.levels);
    if (line.kind() != Value::Kind::string) return line;
    const Value outputs = parse_json(line.as_string());
    List fields;
    for (const auto& output : outputs.as_map()) fields.push_back(output.second);
    std::string both = std::string(line.as_string()) + '\n';
    append_csv_row(both, fields, style);
    return both;
  };
  return graph.helper({json}, function_of(append_row));
}

// The most child processes that the workflow's nodes run at once.
std::size_t most_processes(const Lowering& lowering, std::size_t threads) {
  std::size_t processes = 0;
  for (const std::size_t limit : lowering.process_limits()) processes += limit != 0 ? limit : threads;
  return processes;
}

StreamOptions record_stream_options(const Lowering& lowering, std::size_t threads) {
  // Records that can wait are read one by one, so that they start and end in roughly their input order.
  if (lowering.waits()) return {.window = 512 + (4 * most_processes(lowering, threads)), .batch = 1};
  constexpr std::size_t records_per_read = 2048;
  return {.window = records_per_read * (4 + (4 * threads)), .batch = records_per_read};
}

}  // namespace

BatchPlan BatchPlan::make(const WorkflowSpec& spec, const Map& params, const Functions& functions, BatchParts parts) {
  ValueGraph graph(spec.name);
  Lowering lowering(graph, functions);
  const auto body = [&](const Node& record) {
    if (parts.saved_calls) lowering.save_calls(parts.saved_calls, record);
    const auto run = [&] { return run_record(graph, lowering, spec, params, record, parts); };
    const Node json = parts.skips ? unless_skipped(graph, record, run) : run();
    return parts.csv ? with_csv(graph, json, *parts.csv) : json;
  };
  const auto options = [&] { return record_stream_options(lowering, parts.threads); };
  const Node stream = graph.stream<InputRecord>({.source_input = "records",
                                                 .sink_input = "results",
                                                 .item_name = "record",
                                                 .index_items = index_records,
                                                 .body = body,
                                                 .options = options});
  auto finish = [finish_batch = std::move(parts.finish)](cel::Scope& /*scope*/) {
    finish_batch();
    return Value();
  };
  graph.helper({stream}, function_of(std::move(finish)));
  return {.plan = graph.compile(),
          .warnings = lowering.warnings(),
          .outline = lowering.outline(),
          .has_effects = lowering.has_effects(),
          .waits = lowering.waits(),
          .processes = most_processes(lowering, parts.threads)};
}

}  // namespace cellflow::detail
