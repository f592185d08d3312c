#include "runtime/nodes/node_span.hpp"

namespace cellflow::detail {
namespace {

void add_values(const BlockRun& block, const PlanNode& node, bool succeeded, SpanDetail& detail) {
  const ActiveRun& run = block.run();
  const std::vector<PlanVariable>& variables = run.plan.variables;
  const Levels levels = block.view().levels;
  Map inputs;
  for (const std::uint32_t read : node.reads) {
    const PlanVariable& variable = variables[read];
    if (node.takes(variable.operand)) continue;  // It is gone, and its source's span has it.
    if (node.helper || !variable.source.empty())
      inputs.set(variable.source.empty() ? variable.name : variable.source, variable.operand.in(levels));
  }
  detail.inputs = values_json(inputs, run.spans->max_value_bytes);
  if (!succeeded || !node.has_value) return;
  Map outputs;
  for (const PlanVariable& output : run.plan.outputs_of(node)) {
    outputs.set(output.name, output.operand.in(levels));
  }
  detail.outputs = values_json(outputs, run.spans->max_value_bytes);
}

// Notes where the item of the plan's stream comes from, if the block runs for one and the plan can say.
void note_place(const BlockRun& block, SpanNotes* notes, SpanDetail& detail) {
  const PlanData& plan = block.run().plan;
  if (!plan.knows_places() || block.view().path.empty()) return;
  const Map place = plan.nodes[0].compound->place_of_item(block.view().levels[main_level + 1][0].peek());
  if (notes != nullptr && notes->any) {
    for (const auto& [key, value] : place) notes->set_metadata(key, value);
  } else if (!place.empty()) {
    detail.metadata = Value(place).to_json();
  }
}

}  // namespace

NodeEvent NodeSpan::event_of(NodeEvent::Kind kind, const BlockRun& block, std::uint32_t node) const {
  return {.kind = kind,
          .node = block.run().plan.shape->nodes[node].path,
          .context = block.view().context(),
          .attempt = attempt_};
}

void NodeSpan::send_start(const BlockRun& block, std::uint32_t node) const noexcept {
  if (block.run().plan.nodes[node].helper) return;
  block.run().events->send([&] { return event_of(NodeEvent::Kind::started, block, node); });
}

void NodeSpan::send_end(const BlockRun& block, std::uint32_t node, const Value& failure) const noexcept {
  const PlanNode& planned = block.run().plan.nodes[node];
  if (planned.helper) return;
  block.run().events->send([&] {
    NodeEvent event = event_of(failure.is_null() ? NodeEvent::Kind::succeeded : NodeEvent::Kind::failed, block, node);
    if (!failure.is_null()) {
      event.error = read<Failure>(failure);
      return event;
    }
    List outputs;
    for (const Slot& output : std::span(block.view().slots + planned.first_output, planned.outputs))
      outputs.push_back(output.peek());
    event.value = outputs.size() == 1 ? outputs[0] : Value(std::move(outputs));
    return event;
  });
}

void NodeSpan::add_to_trace(const BlockRun& block, TaskRunner& runner, std::uint32_t node, SpanNotes* notes,
                            const Value& failure) const noexcept {
  const ActiveRun& run = block.run();
  RunTrace& trace = run.spans->trace;
  TraceEvent span{.id = id_,
                  .parent_id = block.parent_span(),
                  .start_ns = start_ns_,
                  .duration_ns = std::max<std::int64_t>(trace.at(QuickClock::now()) - start_ns_, 0),
                  .node = node};
  const PlanNode& planned = run.plan.nodes[node];
  try {
    span.set_path(block.view().path);
    if (attempt_ != 1) [[unlikely]]
      span.need_detail().attempt = attempt_;
    if (!failure.is_null()) [[unlikely]] {
      const auto& error = read<Failure>(failure);
      const bool its_own = error.node() == run.plan.shape->nodes[node].path;
      span.status = error.kind() == Failure::Kind::failed ? SpanStatus::failed : SpanStatus::cancelled;
      span.need_detail().superseded = superseded_;
      span.detail->error = traced_error(its_own ? std::string_view(error.message()) : error.what());
      if (span.status == SpanStatus::failed) note_place(block, notes, *span.detail);
    }
    if (notes != nullptr && notes->any) [[unlikely]] {
      span.need_detail().usage = std::move(notes->usage);
      span.detail->metadata = notes->firings.is_null() ? values_json(notes->metadata, run.spans->max_value_bytes)
                                                       : Value(Map{{"firings", notes->firings}}).to_json();
    }
    if (run.spans->with_values) {
      add_values(block, planned, span.status == SpanStatus::ok, span.need_detail());
    }
  } catch (const std::bad_alloc&) {
    trace.count_lost_span();
    return;
  }
  trace.add(runner.trace_buffer(), runner.thread(), std::move(span));
}

}  // namespace cellflow::detail
