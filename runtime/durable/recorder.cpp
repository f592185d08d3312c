#include "runtime/durable/recorder.hpp"

#include <algorithm>

#include "state/encoding/binary.hpp"
#include "state/encoding/expression_values.hpp"
#include "trace/checkpoints/deltas.hpp"

namespace cellflow::detail {
namespace {

void refuse_objects(const Value& value) {
  if (value.kind() == Value::Kind::list) {
    for (const Value& item : value.as_list()) refuse_objects(item);
  } else if (value.kind() == Value::Kind::map) {
    for (const auto& entry : value.as_map()) refuse_objects(entry.second);
  } else if (value.kind() == Value::Kind::object && !is_expression_value(value)) {
    throw TypeError("a Value that holds a " + type_name(*ValueAccess::box(value)->type()->info) +
                    " would be restored as plain data; use that type itself, or call plain() on the Value");
  }
}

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

std::optional<std::uint64_t> key_digest(const PlanData& plan, bool durable, std::uint32_t node, const FrameView& view) {
  const bool follows_a_collected_failure = durable && node >= plan.first_after_collect;
  if (!plan.nodes[node].repeated && !follows_a_collected_failure) return std::nullopt;
  return inputs_digest(plan, plan.nodes[node], view);
}

Recorder::Recorder(CheckpointStore& store, const PlanData& plan, const std::string& request_id, Entries saved,
                   SessionFirings* firings)
    : store_(store),
      plan_(plan),
      firings_(firings),
      saved_(std::move(saved)),
      tail_{request_id, saved_.all().size() + 1} {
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
  if (latest_.empty() || (view.attempt != 1 && plan_.nodes[node].kind != NodeKind::pause)) return false;
  std::string key;
  put_entry_key(key, node, view.path);
  const auto found = latest_.find(key);
  if (found == latest_.end()) return false;
  const PlanNode& planned = plan_.nodes[node];
  Entry entry = parse_entry(found->second);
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
  EntryExtras extras;
  if (collected_failures() || planned.repeated) extras.digest = inputs_digest(plan_, planned, view);
  extras.tags = tags;
  List update;
  if (planned.kind == NodeKind::update) {
    const auto& after = read<Memory>(outputs[0]);
    update = {MemoryAccess::data(after).revision,
              deltas_between(MemoryAccess::fields(memory_before(planned, view)), MemoryAccess::fields(after)),
              firings.is_null() ? List() : firings};
    outputs = update;
  } else {
    for (std::size_t i = 0; i < outputs.size(); ++i) savable(outputs[i], *plan_.outputs_of(planned)[i].type);
  }
  store_.append(tail_, make_entry(node, view.path, outputs, extras));
}

void Recorder::note_pause(std::uint32_t node, const FrameView& view) {
  const PlanNode& planned = plan_.nodes[node];
  Value question =
      planned.reads.empty() ? Value() : plan_.variables[planned.first_read].operand.in(view.levels).plain();
  WaitingNode waiting{Pause{plan_.shape->nodes[node].path, view.context(), std::move(question)}, node, std::nullopt};
  if (collected_failures() || planned.repeated) waiting.digest = inputs_digest(plan_, planned, view);
  pauses_.push(std::move(waiting));
}

std::vector<WaitingNode> Recorder::pauses() const {
  std::vector<WaitingNode> all;
  pauses_.for_each([&](const WaitingNode& waiting) { all.push_back(waiting); });
  return all;
}

}  // namespace cellflow::detail
