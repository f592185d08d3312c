#include "runtime/durable/recorder.hpp"

#include <algorithm>

#include "runtime/durable/journal.hpp"
#include "runtime/nodes/node_span.hpp"
#include "state/encoding/binary.hpp"
#include "trace/checkpoints/deltas.hpp"

namespace cellflow::detail {
namespace {

void refuse_objects(const Value& value) {
  if (value.kind() == Value::Kind::list) {
    for (const Value& item : value.as_list()) refuse_objects(item);
  } else if (value.kind() == Value::Kind::map) {
    for (const auto& entry : value.as_map()) refuse_objects(entry.second);
  } else if (value.kind() == Value::Kind::object) {
    throw TypeError("a Value that holds a " + type_name(*ValueAccess::box(value)->type()->info) +
                    " would be restored as plain data; use that type itself, or call plain() on the Value");
  }
}

std::uint64_t inputs_digest(const PlanData& plan, const PlanNode& node, const FrameView& place) {
  std::uint64_t hash = 0;
  for (const std::uint32_t read : node.reads)
    hash = combine_digests(hash, digest(plan.variables[read].operand.in(place.levels)));
  for (const std::uint32_t slot : node.order_only_slots) hash = combine_digests(hash, digest(place.slots[slot].peek()));
  return hash;
}

Memory replayed(const Memory& before, const Value& deltas) {
  Memory memory = before;
  for (const auto& [name, delta] : deltas.as_map()) {
    FieldReplay replay(before.at(name));
    replay.apply(delta);
    memory = MemoryAccess::with_plain(memory, MemoryAccess::data(before).layout->field_index(name), replay.value());
  }
  return MemoryAccess::with_revision(memory, MemoryAccess::data(before).revision + 1);
}

}  // namespace

const Value& savable(const Value& value, const VariableType& type) {
  if (type.dynamic) refuse_objects(value);
  return value;
}

std::optional<std::uint64_t> key_digest(const Run& run, std::uint32_t node, const FrameView& place) {
  const PlanData& plan = run.plan();
  if (!plan.nodes[node].repeated && (run.recorder() == nullptr || node < plan.first_after_collect)) return std::nullopt;
  return inputs_digest(plan, plan.nodes[node], place);
}

Recorder::Recorder(DurableStore& vault, const PlanData& plan, const std::string& request_id, Entries saved)
    : store_(vault.store()), plan_(plan), saved_(std::move(saved)), tail_{request_id, saved_.all().size() + 1} {
  latest_.reserve(saved_.all().size());
  for (const std::string_view entry : saved_.all()) latest_.insert_or_assign(key_of_entry(entry), entry);
}

std::string_view Recorder::add_answer(const WaitingNode& waiting, const Value& answer) {
  const VariableType& type = *plan_.outputs_of(plan_.nodes.at(waiting.node))[0].type;
  const Value typed = type.restore(answer);
  const std::string_view entry = answers_.emplace_back(
      make_entry(waiting.node, waiting.pause.context.path(), {&savable(typed, type), 1}, {waiting.digest}));
  latest_.insert_or_assign(key_of_entry(entry), entry);
  ++tail_.next_sequence;
  return entry;
}

const Memory& Recorder::memory_before(const PlanNode& update, const FrameView& place) const noexcept {
  return read<Memory>(plan_.variables[update.first_read].operand.in(place.levels));
}

bool Recorder::restore(Run& run, std::uint32_t node, const FrameView& place) const {
  // A retry is there to do the work again, but it does not ask a question again.
  if (latest_.empty() || (place.attempt != 1 && plan_.nodes[node].kind != NodeKind::pause)) return false;
  std::string key;
  put_entry_key(key, node, place.path);
  const auto found = latest_.find(key);
  if (found == latest_.end()) return false;
  const PlanNode& planned = plan_.nodes[node];
  Entry entry = parse_entry(found->second);
  if (entry.extras.digest && entry.extras.digest != inputs_digest(plan_, planned, place)) return false;

  List& values = entry.values;
  if (values.size() != (planned.kind == NodeKind::update ? 3 : planned.outputs))
    throw TraceError("its checkpoint is damaged");
  if (planned.kind == NodeKind::update) {
    run.journal()->note_firings(firings_from_value(values[2]));
    const Memory memory = replayed(memory_before(planned, place), values[1]);
    // A custom rule's code may have changed since.
    if (plan_.memory) plan_.memory->manager->enforce(memory, memory, ManagerData::Enforce::reject_all);
    values = {wrap<Memory>(memory)};
  } else {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = plan_.outputs_of(planned)[i].type->restore(values[i]);
  }
  for (const std::string& tag : entry.extras.tags) run.core().labels().add_tag(tag);
  for (std::size_t i = 0; i < values.size(); ++i) place.slots[planned.first_output + i].publish(std::move(values[i]));
  return true;
}

void Recorder::record(std::uint32_t node, const FrameView& place, std::span<const Value> outputs,
                      const SpanNotes* notes) {
  const PlanNode& planned = plan_.nodes[node];
  EntryExtras extras;
  if (collected_failures() || planned.repeated) extras.digest = inputs_digest(plan_, planned, place);
  if (notes != nullptr) extras.tags = notes->tags;
  List update;
  if (planned.kind == NodeKind::update) {
    const auto& after = read<Memory>(outputs[0]);
    update = {MemoryAccess::data(after).revision,
              deltas_between(MemoryAccess::fields(memory_before(planned, place)), MemoryAccess::fields(after)),
              notes == nullptr || notes->firings.is_null() ? List() : notes->firings};
    outputs = update;
  } else {
    for (std::size_t i = 0; i < outputs.size(); ++i) savable(outputs[i], *plan_.outputs_of(planned)[i].type);
  }
  store_.append(tail_, make_entry(node, place.path, outputs, extras));
}

void Recorder::note_pause(std::uint32_t node, const FrameView& place) {
  const PlanNode& planned = plan_.nodes[node];
  Value question =
      planned.reads.empty() ? Value() : plan_.variables[planned.first_read].operand.in(place.levels).plain();
  WaitingNode waiting{Pause{plan_.shape->nodes[node].path, to_context(place.path), std::move(question)}, node,
                      std::nullopt};
  if (collected_failures() || planned.repeated) waiting.digest = inputs_digest(plan_, planned, place);
  pauses_.push(std::move(waiting));
}

std::vector<WaitingNode> Recorder::pauses() const {
  std::vector<WaitingNode> all;
  pauses_.for_each([&](const WaitingNode& waiting) { all.push_back(waiting); });
  return all;
}

}  // namespace cellflow::detail
