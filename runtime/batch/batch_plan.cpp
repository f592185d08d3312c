#include "runtime/batch/batch_plan.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "runtime/graph/value_graph.hpp"
#include "runtime/records/format_set.hpp"

namespace cellflow::detail {
namespace {

// Returns the record that is a helper's first argument.
const InputRecord& record_in(const cel::Scope& scope) noexcept {
  return read<InputRecord>(scope.arguments[0].in(scope.levels));
}

// Makes the Kernel of a helper that gives `of_record` for its first argument.
template <class OfRecord>
cel::KernelPointer record_kernel(const OfRecord& of_record) {
  return cel::kernel_of([of_record](cel::TileScope& scope, Rows rows, Datum* out) {
    for (const TileRow row : rows) out[row] = of_record(*scope.arguments[0][row].address<InputRecord>(), scope.memory);
  });
}

// Declares a helper that gives `of_record` for the record.
template <class OfRecord>
Node fact_of_record(ValueGraph& graph, const Node& record, OfRecord of_record) {
  const auto for_one = [of_record](cel::Scope& scope) {
    TileMemory memory(SIZE_MAX);
    return value_of(of_record(record_in(scope)), memory);
  };
  const auto for_row = [of_record](const InputRecord& input, TileMemory& /*memory*/) { return of_record(input); };
  return graph.helper({record}, function_of(for_one, record_kernel(for_row)));
}

Lowering::ReadRecord record_parser(ValueGraph& graph, const Node& record, bool gives_place) {
  const auto read_one = [](cel::Scope& scope, Value* values) {
    const InputRecord& input = record_in(scope);
    if (input.problem != nullptr) throw Error(input.problem);
    input.source->format().read(input.text, values);
  };
  Lowering::ReadRecord read{.one = read_one, .tile = read_mixed_tile};
  if (!gives_place) return read;
  const auto file = [](const InputRecord& input) { return Datum::of_text(input.source->name); };
  const auto line = [](const InputRecord& input) { return Datum::of_int(static_cast<std::int64_t>(input.line)); };
  read.place = {fact_of_record(graph, record, file), fact_of_record(graph, record, line)};
  return read;
}

// What has no destination is compiled too, so that its mistakes are found.
std::shared_ptr<ResultMaker> compile_results(Lowering& lowering, const WorkflowSpec& spec, Binder& names,
                                             const ResultFormat& format) {
  std::vector<const ResultSpec*> all{nullptr};
  for (const ResultSpec& result : spec.results) all.push_back(&result);
  std::vector<CompiledRows> wanted(format.destinations.size());
  for (const ResultSpec* result : all) {
    const auto destination =
        std::ranges::find(format.destinations, result != nullptr ? result->name.text : "", &Destination::result);
    if (destination != format.destinations.end()) {
      wanted[static_cast<std::size_t>(destination - format.destinations.begin())] =
          lowering.compile_rows(spec, result, names);
    } else {
      Binder unused = lowering.binder(names.scope(), result != nullptr ? "the results" : "the outputs");
      lowering.compile_rows(spec, result, unused);
    }
  }
  return std::make_shared<ResultMaker>(std::move(wanted), names.arguments().size(), format);
}

// Relaxed: the flag is only a hint to save work, and publishes no data.
bool is_skipped(const InputRecord& record) noexcept {
  return record.saved.has_value() || (record.recalled != nullptr && record.recalled->load(std::memory_order_relaxed));
}

Value skipped_result(const InputRecord& record, const ResultMaker& maker) {
  if (!record.saved) return false;  // The record was recalled.
  return record.saved->empty() ? Value() : maker.result_of_saved(*record.saved);
}

// The maker is filled in only after the nodes that use it may have been declared.
using LateMaker = std::shared_ptr<std::shared_ptr<ResultMaker>>;

// Declares a branch that takes `run` only for a record that is neither saved nor recalled.
Node unless_skipped(ValueGraph& graph, const Node& record, const LateMaker& maker, const ValueGraph::Body& run) {
  const auto test = [&] {
    const auto for_one = [](cel::Scope& scope) { return Value(is_skipped(record_in(scope))); };
    const auto for_row = [](const InputRecord& input, TileMemory& /*memory*/) {
      return Datum::of_bool(is_skipped(input));
    };
    return graph.condition({record}, function_of(for_one, record_kernel(for_row)));
  };
  const auto result = [&] {
    const auto for_one = [maker](cel::Scope& scope) { return skipped_result(record_in(scope), **maker); };
    const auto for_row = [maker](const InputRecord& input, TileMemory& memory) {
      if (!input.saved || input.saved->empty()) return plain_datum(skipped_result(input, **maker));
      try {
        return memory.copy((*maker)->result_of_saved(*input.saved));
      } catch (const Error&) {
        return Datum::unknown();
      }
    };
    return graph.helper({record}, function_of(for_one, record_kernel(for_row)));
  };
  return graph.branch({ValueGraph::Arm{.condition = test, .body = result}, ValueGraph::Arm{.body = run}});
}

std::shared_ptr<ResultMaker> declare_result(Lowering& lowering, const WorkflowSpec& spec, const NameScope& scope,
                                            const ResultFormat& format, std::vector<Node>& arguments) {
  Binder names = lowering.binder(scope, spec.results.empty() ? "the outputs" : "the outputs and results");
  std::shared_ptr<ResultMaker> maker = compile_results(lowering, spec, names, format);
  arguments = names.arguments();
  return maker;
}

Plan make_stream_plan(const WorkflowSpec& spec, const Map& params, ValueGraph& graph, Lowering& lowering,
                      const BatchParts& parts, const LateMaker& maker) {
  const auto result = [&](const NameScope& scope) {
    std::vector<Node> arguments;
    *maker = declare_result(lowering, spec, scope, parts.result_format, arguments);
    return graph.helper(arguments, ResultMaker::function(*maker));
  };
  const auto body = [&](const Node& record) {
    if (parts.saved_calls) lowering.save_calls(parts.saved_calls, record);
    const auto run = [&] {
      return lowering.per_record(spec, params, {record}, record_parser(graph, record, spec.uses_place), result);
    };
    return parts.skips ? unless_skipped(graph, record, maker, run) : run();
  };
  const auto most_waiting = [&] {
    return std::min<std::size_t>(512 + (4 * lowering.load(parts.threads).records), 65'536);
  };
  const auto place = [](const Value& item) {
    const auto& record = read<InputRecord>(item);
    return record.line == 0 ? Map() : Map{{"input_file", record.source->name}, {"input_line", record.line}};
  };
  const Node stream = graph.stream<InputRecord>(
      {.input = "records", .item_name = "record", .body = body, .most_waiting = most_waiting, .place_of_item = place});
  auto finish = [finish_batch = parts.finish](cel::Scope& /*scope*/) {
    finish_batch();
    return Value();
  };
  graph.helper({stream}, function_of(std::move(finish)));
  return graph.compile();
}

std::shared_ptr<const RecordPlan> make_record_plan(const WorkflowSpec& spec, const Map& params, ValueGraph& graph,
                                                   Lowering& lowering, const BatchParts& parts,
                                                   const LateMaker& maker) {
  if (parts.saved_calls) lowering.save_calls(parts.saved_calls, std::nullopt);
  ResultFormat format = parts.result_format;
  format.is_saved = true;
  const auto declare_outputs = [&](const NameScope& scope) {
    std::vector<Node> arguments;
    *maker = declare_result(lowering, spec, scope, format, arguments);
    const auto as_saved = [made = *maker](cel::Scope& values) -> Value {
      std::string room;
      return made->saved_text(values.arguments[0].in(values.levels).as_string(), room);
    };
    graph.output("result",
                 graph.helper({graph.helper(arguments, ResultMaker::function(*maker))}, function_of(as_saved)));
  };
  return std::make_shared<const RecordPlan>(
      spec, graph, lowering,
      RecordPlan::Settings{.params = params, .saves_outputs = true, .declare_outputs = declare_outputs});
}

Plan make_plan_around_records(const WorkflowSpec& spec, const BatchParts& parts) {
  Graph graph(spec.name);
  const auto run_all = [run_records = parts.run_records](NodeContext& node) { run_records(node.stop_token()); };
  graph.node("finish", [finish = parts.finish] { finish(); }).after(graph.node("records", run_all).blocking());
  return graph.compile();
}

}  // namespace

BatchPlan BatchPlan::make(const WorkflowSpec& spec, const Map& params, const Functions& functions, BatchParts parts) {
  ValueGraph graph(spec.name);
  // While the records that are being retried could stop the batch, new ones are held back.
  Lowering lowering(graph, functions,
                    {.events = std::move(parts.call_events),
                     .is_counted = true,
                     .reads_secrets = parts.runs && !(parts.mocks && parts.mocks->on_call),
                     .sharers = parts.ranks,
                     .most_retrying = parts.max_failures != 0 ? parts.max_failures : SIZE_MAX,
                     .threads = parts.threads});
  if (parts.mocks) lowering.use_mocks(*parts.mocks);
  const auto maker = std::make_shared<std::shared_ptr<ResultMaker>>();
  const std::shared_ptr<const RecordPlan> record_plan =
      spec.has_state() ? make_record_plan(spec, params, graph, lowering, parts, maker) : nullptr;
  const Plan plan = record_plan ? make_plan_around_records(spec, parts)
                                : make_stream_plan(spec, params, graph, lowering, parts, maker);
  lowering.check_mocks_are_used();
  return {.plan = plan,
          .results = *maker,
          .calls = lowering.call_services(),
          .warnings = lowering.warnings(),
          .outline = lowering.outline(),
          .has_effects = lowering.has_effects() || record_plan,
          .waits = lowering.waits(),
          .caching = lowering.caching(),
          .load = lowering.load(parts.threads),
          .record_plan = record_plan};
}

}  // namespace cellflow::detail
