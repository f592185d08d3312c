#include "runtime/durable/plan_identity.hpp"

#include "state/encoding/binary.hpp"
#include "state/encoding/text.hpp"
#include "state/memory/memory_data.hpp"

namespace cellflow::detail {
namespace {

void need_codec(const std::string& variable, const VariableType& type) {
  if (type.restore != nullptr) return;
  throw CheckpointError("a durable run must save " + variable + ", but its type " + type_name(*type.info) +
                        " has no Codec with encode and decode; specialise cellflow::Codec for it");
}

// The called plan's nodes are among those of the caller, but its constants are not.
void add_call(const std::string& path, const CallLink& link, PlanRecord& record) {
  std::uint64_t wiring = 0;
  const auto add = [&](const Operand& operand) {
    wiring = combine_digests(combine_digests(wiring, operand.level), operand.slot);
  };
  for (const CallLink::Input& input : link.inputs) {
    wiring = combine_digests(combine_digests(wiring, input.slot), digest(input.default_value));
    if (input.argument) add(*input.argument);
  }
  for (const CallLink::Output& output : link.outputs) add(output.operand);
  std::uint64_t constants = 0;
  for (const Slot& constant : link.plan ? link.plan->constants.slots() : std::span<Slot>())
    constants = combine_digests(constants, digest(constant.peek()));
  record.traits.set("the call " + path, Map{{"inputs or outputs", wiring}, {"constants", constants}});
}

void add_node(const PlanData& plan, std::uint32_t index, PlanRecord& record) {
  const PlanNode& node = plan.nodes[index];
  const PlanShape::Node& shape = plan.shape->nodes[index];
  if (node.kind == NodeKind::stream)
    throw CheckpointError("a durable run cannot save the stream " + shape.path +
                          ", since a resume would find other items in its source");
  PlanRecord::Node saved{shape.path, {}, node.kind == NodeKind::update};
  const bool logged = node.kind == NodeKind::function || node.kind == NodeKind::pause ||
                      node.kind == NodeKind::reduce || node.kind == NodeKind::race ||
                      (node.policy && node.policy->fallback);
  std::string types;
  for (const PlanVariable& output : plan.outputs_of(node)) {
    if (logged) need_codec(shape.path + '.' + output.name, *output.type);
    saved.outputs.push_back(output.name);
    types += (types.empty() ? "" : ", ") + (node.has_value ? type_name(*output.type->info) : "void");
  }
  record.nodes.push_back(std::move(saved));
  const bool stops = node.compound && node.compound->while_options.stop_at_max;
  const std::string limit =
      stops ? std::to_string(node.compound->while_options.max_iterations) + " iterations" : "none";
  record.traits.set("the node " + shape.path, Map{{"kind", shape.kind},
                                                  {"type", types},
                                                  {"place in the graph", index},
                                                  {"inputs or edges", node.wiring},
                                                  {"normal end", limit}});
  if (node.kind == NodeKind::call) add_call(shape.path, node.compound->call, record);
}

PlanRecord describe(const PlanData& plan) {
  PlanRecord record;
  record.traits.set("the workflow " + plan.schema.name, Map());
  for (const PlanInput& input : plan.inputs) {
    need_codec("the input " + in_quotes(input.name), *input.type);
    record.traits.set("the input " + in_quotes(input.name), Map{{"type", type_name(*input.type->info)}});
  }
  for (std::size_t i = 0; i < plan.constants.slots().size(); ++i) {
    const Slot& constant = plan.constants.slots()[i];
    record.traits.set("constant " + std::to_string(i + 1),
                      Map{{"value", short_json(constant.peek())}, {"content", digest(constant.peek())}});
  }
  for (std::uint32_t node = 0; node < plan.nodes.size(); ++node) add_node(plan, node, record);
  if (plan.memory) {
    for (const MemoryLayout::FieldInfo& field : plan.memory->manager->layout->fields) {
      record.traits.set("the memory field " + field.name, Map{{"type", type_name(*field.type->info)}});
    }
    for (const ManagerData::ActiveRule& active : plan.memory->manager->rules) {
      record.traits.set("the rule " + active.rule->name + " on " + active.rule->field,
                        Map{{"action", active.action == OnViolation::repair ? "repair" : "reject"},
                            {"parameters", active.rule->parameters}});
    }
  }
  return record;
}

// Describes the first way in which one subject differs, or returns an empty string.
std::string aspect_changed(const std::string& subject, const Map& saved, const Map& now) {
  for (const auto& [aspect, old] : saved) {
    const Value* current = now.find(aspect);
    if (current == nullptr || *current == old) continue;
    std::string text = subject;
    text.append(" has changed its ").append(aspect);
    if (old.kind() == Value::Kind::string)
      text.append(" from ").append(old.as_string()).append(" to ").append(current->as_string());
    return text;
  }
  return "";
}

}  // namespace

const PlanIdentity& PlanIdentity::of(const PlanData& plan) {
  const std::lock_guard lock(plan.identity_mutex);
  if (!plan.identity) {
    auto identity = std::make_shared<PlanIdentity>(PlanIdentity{describe(plan), "", ""});
    identity->bytes = to_bytes(identity->record.to_value());
    identity->name = std::to_string(digest(std::string_view(identity->bytes)));
    plan.identity = std::move(identity);
  }
  return *plan.identity;
}

// What is gone or new comes first, since it also moves everything that is declared after it.
std::string changes_between(const Map& saved, const Map& traits) {
  std::vector<std::string> changes;
  for (const auto& entry : saved) {
    if (traits.find(entry.first) == nullptr) changes.push_back(entry.first + " is gone");
  }
  for (const auto& entry : traits) {
    if (saved.find(entry.first) == nullptr) changes.push_back(entry.first + " is new");
  }
  if (changes.empty()) {
    for (const auto& [subject, aspects] : saved) {
      std::string change = aspect_changed(subject, aspects.as_map(), traits.at(subject).as_map());
      if (!change.empty()) changes.push_back(std::move(change));
    }
  }
  constexpr std::size_t most = 6;
  std::string text;
  for (std::size_t i = 0; i < std::min(changes.size(), most); ++i) text.append(i == 0 ? "" : "; ").append(changes[i]);
  return changes.size() > most ? text + "; and " + std::to_string(changes.size() - most) + " more" : text;
}

}  // namespace cellflow::detail
