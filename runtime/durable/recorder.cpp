#include "runtime/durable/recorder.hpp"

#include "runtime/durable/savable.hpp"
#include "state/encoding/binary.hpp"
#include "trace/checkpoints/deltas.hpp"

namespace cellflow::detail {
namespace {

std::uint64_t inputs_digest(const PlanData& plan, const PlanNode& node, const FrameView& view) {
  std::uint64_t hash = 0;
  for (const std::uint32_t read : node.reads)
    hash = combine_digests(hash, digest(plan.variables[read].operand.in(view.levels)));
  for (const std::uint32_t slot : node.order_only_slots) hash = combine_digests(hash, digest(view.slots[slot].peek()));
  return hash;
}

Memory replayed(const Memory& before, const Value& deltas) {
  Memory memory = before;
  for (const auto& [name, delta] : deltas.as_map()) {
    const std::size_t field = MemoryAccess::data(before).layout->field_index(name);
    memory = MemoryAccess::with_plain(memory, field, with_delta(MemoryAccess::data(before).values[field], delta));
  }
  return MemoryAccess::with_revision(memory, MemoryAccess::data(before).revision + 1);
}

}  // namespace

std::optional<std::uint64_t> key_digest(const PlanData& plan, bool durable, std::uint32_t node, const FrameView& view) {
  const bool follows_a_collected_failure = durable && node >= plan.first_after_collect;
  if (!plan.nodes[node].repeated && !follows_a_collected_failure) return std::nullopt;
  return inputs_digest(plan, plan.nodes[node], view);
}

Recorder::Recorder(CheckpointStore& store, const PlanData& plan, const std::string& request_id, const RunRecord* saved,
                   SessionFirings* firings)
    : store_(store),
      plan_(plan),
      firings_(firings),
      saved_(saved != nullptr ? SavedEntries(RunLog(store, request_id)) : SavedEntries()),
      tail_{request_id, saved_.size() + 1} {
  std::vector<WaitingNode> earlier;
  if (saved != nullptr) earlier = RunLog(store, request_id).waiting(*saved);
  waits_ = std::make_shared<OpenWaits>(store, tail_, plan, std::move(earlier));
}

const Memory& Recorder::memory_before(const PlanNode& update, const FrameView& view) const noexcept {
  return read<Memory>(plan_.variables[update.first_read].operand.in(view.levels));
}

// The entry of an update holds the memory's revision, the deltas of its fields, and the rules that fired.
Value Recorder::replay_update(const PlanNode& update, const FrameView& view, const List& saved) const {
  const std::vector<RuleFiring> fired = firings_from_value(saved[2]);
  if (firings_ != nullptr) firings_->add(fired);
  const Memory memory = replayed(memory_before(update, view), saved[1]);
  // The rules are checked again, because the code of a custom rule may have changed since.
  if (plan_.memory) plan_.memory->manager->enforce(memory, memory, ManagerData::Enforce::reject_all);
  return wrap<Memory>(memory);
}

bool Recorder::restore(std::uint32_t node, const FrameView& view, Labels& labels) const {
  // A retry is there to do the work again, so it restores nothing but the answers to pauses.
  const PlanNode& planned = plan_.nodes[node];
  if (view.attempt != 1 && planned.kind != NodeKind::pause) return false;
  std::optional<Entry> found = saved_.find(node, view.path);
  if (!found) return false;
  Entry& entry = *found;
  if (entry.extras.digest && entry.extras.digest != inputs_digest(plan_, planned, view)) return false;

  List& values = entry.values;
  if (values.size() != (planned.kind == NodeKind::update ? 3 : planned.outputs))
    throw TraceError("its checkpoint is damaged");
  if (planned.kind == NodeKind::update) {
    values = {replay_update(planned, view, values)};
  } else {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = plan_.outputs_of(planned)[i].type->restore(values[i]);
  }
  for (const std::string& tag : entry.extras.tags) labels.add_tag(tag);
  for (std::size_t i = 0; i < values.size(); ++i) view.slots[planned.first_output + i].publish(std::move(values[i]));
  return true;
}

void Recorder::record(std::uint32_t node, const FrameView& view, std::span<const Value> outputs,
                      const std::vector<std::string>& tags, const Value& firings) {
  const PlanNode& planned = plan_.nodes[node];
  if (planned.helper && planned.kind == NodeKind::function) return;  // It only evaluates an expression.
  EntryExtras extras;
  if (collected_failures() || planned.repeated) extras.digest = inputs_digest(plan_, planned, view);
  extras.tags = tags;
  List update;
  if (planned.kind == NodeKind::update) {
    const auto& after = read<Memory>(outputs[0]);
    update = {MemoryAccess::data(after).revision, deltas_between(memory_before(planned, view), after),
              firings.is_null() ? List() : firings};
    outputs = update;
  } else {
    for (std::size_t i = 0; i < outputs.size(); ++i) savable(outputs[i], *plan_.outputs_of(planned)[i].type);
  }
  store_.append(tail_, make_entry(node, view.path, outputs, extras));
}

WaitingNode Recorder::describe_wait(std::uint32_t node, const FrameView& view) const {
  const PlanNode& planned = plan_.nodes[node];
  WaitingNode waiting{.pause = {plan_.shape->nodes[node].path, view.context(), Value()},
                      .node = node,
                      .is_sleep = planned.sleep.has_value(),
                      .answer_type = planned.answer_type};
  if (!planned.sleep && !planned.arguments.empty())
    waiting.pause.question = planned.arguments[0].in(view.levels).plain();
  if (plan_.collects() || planned.repeated) waiting.digest = inputs_digest(plan_, planned, view);
  return waiting;
}

}  // namespace cellflow::detail
