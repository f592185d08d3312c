#include "runtime/durable/plan_identity.hpp"

#include <algorithm>
#include <cellflow/plan.hpp>
#include <string_view>
#include <unordered_map>

#include "runtime/graph/plan_owner.hpp"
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

std::uint64_t definition_of_call(const CallLink& link) {
  std::uint64_t hash = link.step;
  if (!link.plan) return hash;
  for (std::size_t i = 0; i < link.inputs.size(); ++i) {
    if (link.inputs[i].argument) hash = combine_digests(hash, digest(std::string_view(link.plan->inputs[i].name)));
  }
  for (const CallLink::Output& output : link.outputs) {
    const auto source = std::ranges::find(link.plan->outputs, output.operand, &PlanOutput::operand);
    hash = combine_digests(hash, source->named_source);
  }
  return hash;
}

// See PlanRecord::Node::definition. `aspects` are the node's kind, its types and its normal end.
std::uint64_t definition_of(const PlanData& plan, const PlanNode& node, const std::string& aspects) {
  std::uint64_t hash = combine_digests(node.named_wiring, digest(std::string_view(aspects)));
  for (const std::uint32_t read : node.reads) {
    if (const Value* constant = plan.variables[read].constant) hash = combine_digests(hash, digest(*constant));
  }
  return node.kind == NodeKind::call ? combine_digests(hash, definition_of_call(node.compound->call)) : hash;
}

void add_node(const PlanData& plan, std::uint32_t index, PlanRecord& record) {
  const PlanNode& node = plan.nodes[index];
  const PlanShape::Node& shape = plan.shape->nodes[index];
  if (node.kind == NodeKind::stream)
    throw CheckpointError("a durable run cannot save the stream " + shape.path +
                          ", since a resume would find other items in its source");
  PlanRecord::Node saved{shape.path, {}, node.kind == NodeKind::update, node.helper};
  const bool logged = node.kind == NodeKind::function || node.kind == NodeKind::pause ||
                      node.kind == NodeKind::reduce || node.kind == NodeKind::race ||
                      (node.policy && node.policy->fallback);
  std::string types;
  for (const PlanVariable& output : plan.outputs_of(node)) {
    if (logged) need_codec(shape.path + '.' + output.name, *output.type);
    saved.outputs.push_back(output.name);
    types += (types.empty() ? "" : ", ") + (node.has_value ? type_name(*output.type->info) : "void");
  }
  const bool stops = node.compound && node.compound->while_options.stop_at_max;
  const std::string limit =
      stops ? std::to_string(node.compound->while_options.max_iterations) + " iterations" : "none";
  saved.definition = definition_of(plan, node, std::string(shape.kind) + ' ' + types + ' ' + limit);
  record.nodes.push_back(std::move(saved));
  record.traits.set("the node " + shape.path, Map{{"kind", shape.kind},
                                                  {"type", types},
                                                  {"place in the graph", index},
                                                  {"inputs or edges", node.wiring},
                                                  {"normal end", limit}});
  if (node.kind == NodeKind::call) add_call(shape.path, node.compound->call, record);
}

PlanRecord describe(const PlanData& plan) {
  PlanRecord record{.source = plan.version.source};
  const std::string& version = plan.version.name;
  record.traits.set("the workflow " + plan.schema.name, version.empty() ? Map() : Map{{"version", version}});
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

template <class Keep>
Map subjects_where(const Map& traits, Keep keep) {
  Map kept;
  for (const auto& [subject, aspects] : traits) {
    if (keep(subject)) kept.set(subject, aspects);
  }
  return kept;
}

// The traits of these subjects depend on the numbers of nodes and variables.
bool is_numbered(const std::string& subject) noexcept {
  return subject.starts_with("the node ") || subject.starts_with("the call ") || subject.starts_with("constant ");
}

// The outputs of a workflow file are worked out afresh in each attempt, so they may change.
std::string source_changes_besides_additions(Map saved, const Map& source) {
  if (saved.empty() || source.empty()) return "";
  const auto is_not_outputs = [](const std::string& aspect) { return aspect != "outputs"; };
  saved.set("the workflow", subjects_where(saved.at("the workflow").as_map(), is_not_outputs));
  const auto was_saved = [&](const std::string& subject) { return saved.find(subject) != nullptr; };
  return changes_between(saved, subjects_where(source, was_saved));
}

}  // namespace

std::string PlanIdentity::changes_since(const PlanRecord& saved) const {
  const bool have_sources = !saved.source.empty() && !record.source.empty();
  const std::string in_source = have_sources ? changes_between(saved.source, record.source) : "";
  return in_source.empty() ? changes_between(saved.traits, record.traits) : in_source;
}

// A plan of the first release has no definitions. It can only have had nodes added at its end.
std::string PlanIdentity::changes_besides_additions(const PlanRecord& saved) const {
  std::string changes = source_changes_besides_additions(saved.source, record.source);
  if (!changes.empty()) return changes;
  const bool has_definitions = saved.nodes.empty() || saved.nodes[0].definition;
  Map before = subjects_where(saved.traits,
                              [&](const std::string& subject) { return !has_definitions || !is_numbered(subject); });
  before.set("the workflow " + saved.workflow(), Map());  // Its version may change.
  const auto counts = [&](const std::string& subject) {
    return before.find(subject) != nullptr || (!is_numbered(subject) && optional_inputs.find(subject) == nullptr);
  };
  changes = changes_between(before, subjects_where(record.traits, counts));
  if (!changes.empty() || !has_definitions) return changes;
  const std::vector<std::uint32_t> numbers = numbers_of(saved);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const PlanRecord::Node& node = saved.nodes[i];
    if (node.is_helper) continue;
    if (numbers[i] == no_node) return "the node " + node.path + " is gone";
    if (record.nodes[numbers[i]].definition != node.definition)
      return "the node " + node.path + " has changed its kind, type, inputs or edges";
  }
  return "";
}

std::vector<std::uint32_t> PlanIdentity::numbers_of(const PlanRecord& saved) const {
  std::unordered_map<std::string_view, std::uint32_t> by_path;
  for (std::uint32_t i = 0; i < record.nodes.size(); ++i) {
    if (!record.nodes[i].is_helper) by_path.emplace(record.nodes[i].path, i);
  }
  std::vector<std::uint32_t> numbers(saved.nodes.size(), no_node);
  for (std::uint32_t i = 0; i < numbers.size(); ++i) {
    const auto found = by_path.find(saved.nodes[i].path);
    if (!saved.nodes[i].definition) {
      numbers[i] = i < record.nodes.size() ? i : no_node;
    } else if (!saved.nodes[i].is_helper && found != by_path.end()) {
      numbers[i] = found->second;
    }
  }
  return numbers;
}

const PlanIdentity& PlanIdentity::of(const PlanData& plan) {
  const std::lock_guard lock(plan.identity_mutex);
  if (!plan.identity) {
    auto identity = std::make_shared<PlanIdentity>(PlanIdentity{describe(plan), "", ""});
    identity->bytes = to_bytes(identity->record.to_value());
    identity->name = std::to_string(digest(std::string_view(identity->bytes)));
    for (const PlanInput& input : plan.inputs) {
      if (input.default_value) identity->optional_inputs.set("the input " + in_quotes(input.name), {});
    }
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

std::string cellflow::Plan::version() const { return detail::PlanIdentity::of(*owner_->plan()).record.version(); }
