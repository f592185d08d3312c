#include "runtime/batch/batch_plan.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "runtime/graph/value_graph.hpp"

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

Lowering::ReadRecord record_parser(const std::function<const RecordFormat&()>& format) {
  const auto read_one = [format](cel::Scope& scope, Value* values) {
    if (record_in(scope).problem != nullptr) throw Error(record_in(scope).problem);
    format().read(record_in(scope).text, values);
  };
  return {.one = read_one, .tile = [format](TileCall& call) { format().read_tile(call); }};
}

// Declares the workflow for one record. The result is a string in the ResultFormat, or null if `where` drops the
// record.
Node run_record(ValueGraph& graph, Lowering& lowering, const WorkflowSpec& spec, const Map& params, const Node& record,
                const BatchParts& parts) {
  const auto result = [&](const NameScope& scope) {
    Binder names = lowering.binder(scope, "the outputs");
    NamedTerms terms = lowering.compile_outputs(spec, names);
    return graph.helper(names.arguments(), result_function(std::move(terms), parts.result_format));
  };
  return lowering.per_record(spec, params, {record}, record_parser(parts.format), result);
}

// Relaxed: the flag is only a hint to save work, and publishes no data.
bool is_skipped(const InputRecord& record) noexcept {
  return record.saved.has_value() || (record.recalled != nullptr && record.recalled->load(std::memory_order_relaxed));
}

Value skipped_result(const InputRecord& record, const ResultFormat& format) {
  if (!record.saved) return false;  // The record was recalled.
  return record.saved->empty() ? Value() : result_from_saved(*record.saved, format);
}

// Declares a branch that takes `run` only for a record that is neither saved nor recalled.
Node unless_skipped(ValueGraph& graph, const Node& record, const ResultFormat& format, const ValueGraph::Body& run) {
  const auto test = [&] {
    const auto for_one = [](cel::Scope& scope) { return Value(is_skipped(record_in(scope))); };
    const auto for_row = [](const InputRecord& input, TileMemory& /*memory*/) {
      return Datum::of_bool(is_skipped(input));
    };
    return graph.condition({record}, function_of(for_one, record_kernel(for_row)));
  };
  const auto result = [&] {
    const auto for_one = [format](cel::Scope& scope) { return skipped_result(record_in(scope), format); };
    const auto for_row = [format](const InputRecord& input, TileMemory& memory) {
      if (!format.csv && input.saved && !input.saved->empty()) return Datum::of_text(*input.saved);
      return cel::by_values(memory, [&] { return skipped_result(input, format); });
    };
    return graph.helper({record}, function_of(for_one, record_kernel(for_row)));
  };
  return graph.branch({ValueGraph::Arm{.condition = test, .body = result}, ValueGraph::Arm{.body = run}});
}

CallLoad load_of(const Lowering& lowering, std::size_t threads) {
  CallLoad load;
  for (const CallWidth& width : lowering.call_widths()) {
    const std::size_t requests = width.concurrency != 0 ? width.concurrency : threads;
    if (width.holds == CallWidth::Holds::process) load.processes += requests;
    if (width.holds == CallWidth::Holds::connection) load.connections += requests;
    load.records += requests * width.batch_size;
  }
  return load;
}

}  // namespace

BatchPlan BatchPlan::make(const WorkflowSpec& spec, const Map& params, const Functions& functions, BatchParts parts) {
  ValueGraph graph(spec.name);
  // While the records that are being retried could stop the batch, new ones are held back.
  Lowering lowering(graph, functions,
                    {.events = std::move(parts.call_events),
                     .is_counted = true,
                     .reads_secrets = parts.runs,
                     .sharers = parts.ranks,
                     .most_retrying = parts.max_failures != 0 ? parts.max_failures : SIZE_MAX,
                     .threads = parts.threads});
  const auto body = [&](const Node& record) {
    if (parts.saved_calls) lowering.save_calls(parts.saved_calls, record);
    const auto run = [&] { return run_record(graph, lowering, spec, params, record, parts); };
    return parts.skips ? unless_skipped(graph, record, parts.result_format, run) : run();
  };
  const auto most_waiting = [&] {
    return std::min<std::size_t>(512 + (4 * load_of(lowering, parts.threads).records), 65'536);
  };
  const auto place = [name = parts.input_name](const Value& item) {
    const std::uint64_t line = read<InputRecord>(item).line;
    return line == 0 ? Map() : Map{{"input_file", name}, {"input_line", line}};
  };
  const Node stream = graph.stream<InputRecord>(
      {.input = "records", .item_name = "record", .body = body, .most_waiting = most_waiting, .place_of_item = place});
  auto finish = [finish_batch = std::move(parts.finish)](cel::Scope& /*scope*/) {
    finish_batch();
    return Value();
  };
  graph.helper({stream}, function_of(std::move(finish)));
  return {.plan = graph.compile(),
          .calls = lowering.call_services(),
          .warnings = lowering.warnings(),
          .outline = lowering.outline(),
          .has_effects = lowering.has_effects(),
          .waits = lowering.waits(),
          .caching = lowering.caching(),
          .load = load_of(lowering, parts.threads)};
}

}  // namespace cellflow::detail
