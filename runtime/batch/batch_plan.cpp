#include "runtime/batch/batch_plan.hpp"

#include "runtime/batch/json_output.hpp"
#include "runtime/graph/access.hpp"
#include "runtime/graph/graph_builder.hpp"
#include "runtime/records/json.hpp"

namespace cellflow::detail {
namespace {

const InputRecord& record_in(const cel::Scope& scope) noexcept {
  return read<InputRecord>(scope.arguments[0].in(scope.levels));
}

Node json_output(Lowering& lowering, const WorkflowSpec& spec, const NameScope& scope) {
  Binder names = lowering.binder(scope, "the outputs");
  NamedTerms terms = lowering.compile_outputs(spec, names);
  return lowering.helper(names.arguments(), json_line_of(std::move(terms)));
}

// From the JSON, so that a saved result can be written in either format.
Node with_csv(Lowering& lowering, const Node& json, const CsvStyle& style) {
  return lowering.helper({json}, function_of([style](cel::Scope& scope) -> Value {
                           const Value& line = scope.arguments[0].in(scope.levels);
                           if (line.kind() != Value::Kind::string) return line;
                           const Value outputs = parse_json(line.as_string());
                           List cells;
                           for (const auto& output : outputs.as_map()) cells.push_back(output.second);
                           std::string both = std::string(line.as_string()) + '\n';
                           append_csv_row(both, cells, style);
                           return both;
                         }));
}

Node one_record(Lowering& lowering, const WorkflowSpec& spec, const Map& params, const Node& record,
                const BatchParts& parts) {
  const auto parse = [parse_text = parts.read](cel::Scope& scope, Value* values) {
    if (record_in(scope).problem != nullptr) throw Error(record_in(scope).problem);
    parse_text(record_in(scope).text, values);
  };
  const auto run = [&] {
    return lowering.per_record(spec, params, {record}, parse,
                               [&](const NameScope& scope) { return json_output(lowering, spec, scope); });
  };
  // Relaxed: a hint.
  const auto is_skipped = [](cel::Scope& scope) -> Value {
    const InputRecord& input = record_in(scope);
    return input.saved.has_value() || (input.recalled != nullptr && input.recalled->load(std::memory_order_relaxed));
  };
  const auto saved = [](cel::Scope& scope) {
    const std::optional<std::string_view>& output = record_in(scope).saved;
    return !output ? Value(false) : output->empty() ? Value() : Value(*output);
  };
  const Node json =
      !parts.skips
          ? run()
          : lowering.either([&] { return lowering.helper({record}, function_of(is_skipped), variable_type<bool>); },
                            [&] { return lowering.helper({record}, function_of(saved)); }, run);
  return parts.csv ? with_csv(lowering, json, *parts.csv) : json;
}

}  // namespace

BatchPlan BatchPlan::make(const WorkflowSpec& spec, const Map& params, const Functions& functions, BatchParts parts) {
  using Results = std::vector<Outcome<Value>>;
  Graph graph(spec.name);
  Lowering lowering(graph, functions);
  const auto records = graph.input<Source<InputRecord>>("records");
  const auto results = graph.input<Sink<Outcome<Value>>>("results");

  NodeBuilder stream(GraphAccess::builder(graph), NodeKind::stream, NodeBuilder::Helper());
  stream.set_options({}, true);
  const auto [record] = stream.connect<OutcomeWriter<Value, Results>>(records, results, {});
  GraphBuilder::rename(record, "record");
  stream.set_indexing([](const Value& items, std::vector<std::uint64_t>& indices) {
    indices.clear();
    for (const InputRecord& item : read<std::vector<InputRecord>>(items)) indices.push_back(item.index);
  });
  if (parts.steps) lowering.save_steps(parts.steps, record);
  stream.open_block(false);
  stream.add_result(one_record(lowering, spec, params, record, parts));
  stream.close_block();
  stream.add_output(variable_type<std::int64_t>);

  std::size_t processes = 0;
  for (const std::size_t limit : lowering.process_limits()) processes += limit != 0 ? limit : parts.threads;
  // Records that wait go one by one, so that they start, and end, in about their order.
  const std::size_t batch = lowering.waits() ? 1 : 2048;
  stream.set_options(StreamOptions{
      .window = lowering.waits() ? 512 + (4 * processes) : batch * (4 + (4 * parts.threads)), .batch = batch});
  lowering.helper({stream.close()}, function_of([finish = std::move(parts.finish)](cel::Scope& /*scope*/) {
                    finish();
                    return Value();
                  }));
  return {graph.compile(),        lowering.warnings(), lowering.outline(),
          lowering.has_effects(), lowering.waits(),    processes};
}

}  // namespace cellflow::detail
