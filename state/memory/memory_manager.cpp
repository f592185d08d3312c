#include <algorithm>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <vector>

#include "state/encoding/text.hpp"
#include "state/memory/memory_data.hpp"

namespace cellflow {
namespace detail {
namespace {

using Action = RuleFiring::Action;

[[noreturn]] void reject(const RuleData& rule, const Memory& before, const Memory& draft, const char* more = "") {
  const Value& old = before.at(rule.field);
  const Value& attempted = draft.at(rule.field);
  const std::string change = same_data(old, attempted)
                                 ? " = " + short_json(old)
                                 : " going from " + short_json(old) + " to " + short_json(attempted);
  RuleFiring firing{.rule = rule.name,
                    .field = rule.field,
                    .action = Action::rejected,
                    .before = old,
                    .attempted = attempted,
                    .stored = old};
  throw RuleViolation("the rule " + rule.name + " rejects " + rule.field + change + more, std::move(firing));
}

// Throws unless `draft` is of the same schema, and differs only in layers for which `may_write` is true.
template <class MayWrite>
void check_layers(const Memory& before, const Memory& draft, const std::string& writer, MayWrite may_write) {
  const MemoryData& old = MemoryAccess::data(before);
  const MemoryData& now = MemoryAccess::data(draft);
  if (now.layout != old.layout) throw MemoryError(writer + " returned a memory of another schema");
  for (std::size_t i = 0; i < now.values.size(); ++i) {
    const MemoryLayout::FieldInfo& field = now.layout->fields[i];
    const MemoryLayout::Layer& layer = now.layout->layers[field.layer];
    const bool writable = layer.access != LayerAccess::read_only && may_write(field.layer);
    if (writable || old.values[i].is_same_as(now.values[i])) continue;
    throw MemoryError(
        writer + " changed " + field.name + ", but the layer " + in_quotes(layer.name) +
        (layer.access == LayerAccess::read_only ? " is read-only" : " is not among those that it declares"));
  }
}

bool repairs(const ManagerData::ActiveRule& active, ManagerData::Enforce how) noexcept {
  if (how == ManagerData::Enforce::as_declared) return active.action == OnViolation::repair;
  if (how == ManagerData::Enforce::supersede) return active.rule->kind != RuleData::Kind::history;
  return active.rule->kind == RuleData::Kind::bookkeeping;
}

// Makes one pass over the repairing rules: either the bookkeeping rules or all the others. Returns whether any fired.
bool repair_once(const ManagerData& manager, const Memory& before, MemoryUpdate& update, ManagerData::Enforce how,
                 bool bookkeeping) {
  const std::size_t fired = update.firings.size();
  for (const ManagerData::ActiveRule& active : manager.rules) {
    const RuleData& rule = *active.rule;
    const bool is_bookkeeping = rule.kind == RuleData::Kind::bookkeeping;
    if (is_bookkeeping != bookkeeping || !repairs(active, how)) continue;
    if (rule.holds(before, update.memory)) continue;
    const Memory repaired = rule.repair(before, update.memory);
    check_layers(update.memory, repaired, "the repair of the rule " + rule.name,
                 [](std::size_t /*layer*/) { return true; });
    if (!rule.holds(before, repaired)) reject(rule, before, update.memory, ", and cannot repair it");
    update.firings.push_back({.rule = rule.name,
                              .field = rule.field,
                              .action = Action::repaired,
                              .before = before.at(rule.field),
                              .attempted = update.memory.at(rule.field),
                              .stored = repaired.at(rule.field)});
    update.memory = repaired;
  }
  return update.firings.size() != fired;
}

}  // namespace

const ManagerData::Skill& ManagerData::skill(std::string_view name) const {
  if (const auto found = skills.find(name); found != skills.end()) return found->second;
  std::vector<std::string> names;
  names.reserve(skills.size());
  for (const auto& known : skills) names.push_back(known.first);
  throw MemoryError("no handler is registered for the skill " + in_quotes(name) + suggestion(name, names));
}

Memory ManagerData::restore(const Map& fields) const {
  MemoryData data{layout, {}};
  for (const MemoryLayout::FieldInfo& field : layout->fields) {
    const Value* given = fields.find(field.name);
    data.values.emplace_back(given != nullptr ? field.normalise(*given) : field.default_value);
  }
  return MemoryAccess::make(std::move(data));
}

MemoryUpdate ManagerData::load(const Memory& memory) const {
  const MemoryData& data = MemoryAccess::data(memory);
  if (data.layout != layout) {
    // field_index() throws for a field that this schema lacks.
    for (const MemoryLayout::FieldInfo& field : data.layout->fields) layout->field_index(field.name);
    return load(restore(MemoryAccess::fields(memory)));
  }
  MemoryUpdate loaded = enforce(memory, memory, Enforce::as_declared);
  if (data.revision != 0) loaded.memory = MemoryAccess::with_revision(loaded.memory, 0);
  return loaded;
}

// Repairs are repeated until none is needed, because one repair can break or satisfy another rule. After that, every
// rule must hold.
MemoryUpdate ManagerData::enforce(const Memory& before, const Memory& draft, Enforce how) const {
  MemoryUpdate update{draft, {}};
  for (std::size_t pass = 0; pass <= 2 * rules.size(); ++pass) {
    if (repair_once(*this, before, update, how, /*bookkeeping=*/false)) continue;
    if (!repair_once(*this, before, update, how, /*bookkeeping=*/true)) break;
  }
  for (const ActiveRule& active : rules) {
    const RuleData& rule = *active.rule;
    if (rule.holds(before, update.memory)) continue;
    if (repairs(active, how)) reject(rule, before, update.memory, ", since another rule undoes its repair");
    // An override lets a memory return to an earlier state, but not to a state that breaks the rule by itself.
    const bool overrides = how == Enforce::override_all || how == Enforce::supersede;
    if (!overrides || !rule.holds(update.memory, update.memory)) reject(rule, before, update.memory);
    const Value& kept = update.memory.at(rule.field);
    update.firings.push_back({.rule = rule.name,
                              .field = rule.field,
                              .action = Action::overridden,
                              .before = before.at(rule.field),
                              .attempted = kept,
                              .stored = kept});
  }
  return update;
}

MemoryUpdate ManagerData::update(const Memory& memory, std::string_view skill_name, const Value& output) const {
  if (MemoryAccess::data(memory).layout != layout) return update(load(memory).memory, skill_name, output);
  const Skill& found = skill(skill_name);
  const Memory draft = found.handler(memory, output);
  check_layers(memory, draft, "the handler " + in_quotes(skill_name),
               [&](std::size_t layer) { return found.may_write[layer]; });
  MemoryUpdate updated = enforce(memory, draft, Enforce::as_declared);
  updated.memory = MemoryAccess::with_revision(updated.memory, MemoryAccess::data(memory).revision + 1);
  return updated;
}

}  // namespace detail

using detail::ManagerData;

MemoryManager::MemoryManager(const MemorySchema& schema) {
  auto data = std::make_shared<ManagerData>();
  data->layout = schema.layout_;
  for (const detail::MemoryLayout::FieldInfo& field : data->layout->fields) {
    if (data->layout->layers[field.layer].access != LayerAccess::append_only) continue;
    data->rules.push_back({detail::append_only(field.name).data_, OnViolation::reject});
  }
  data_ = std::move(data);
}

void MemoryManager::add_rule(const Rule& rule, OnViolation action) {
  // field_index() throws if the rule names an unknown field.
  data_->layout->field_index(rule.data_->field);
  for (const std::string& field : rule.data_->also_reads) data_->layout->field_index(field);
  auto data = std::make_shared<ManagerData>(*data_);
  data->rules.push_back({rule.data_, action});
  data_ = std::move(data);
}

void MemoryManager::add_erased_handler(std::string skill, const std::vector<std::string>& layers,
                                       const std::type_info& output, detail::Handler handler) {
  const std::string subject = "the handler " + detail::in_quotes(skill);
  if (data_->skills.contains(skill)) throw MemoryError(subject + " is registered twice");
  std::vector<bool> may_write(data_->layout->layers.size());
  for (const std::string& name : layers) {
    const std::size_t layer = data_->layout->layer_index(name);
    may_write[layer] = data_->layout->layers[layer].access != LayerAccess::read_only;
    if (!may_write[layer]) throw MemoryError(subject + " declares a read-only layer: " + detail::in_quotes(name));
  }
  auto data = std::make_shared<ManagerData>(*data_);
  data->skills.emplace(std::move(skill), ManagerData::Skill{std::move(may_write), &output, std::move(handler)});
  data_ = std::move(data);
}

Memory MemoryManager::initial(const Inputs& fields) const {
  Memory memory = data_->restore({});
  for (const Input& field : fields) memory = memory.with(field.name, field.value);
  return data_->load(memory).memory;
}

MemoryUpdate MemoryManager::load(const Value& layers) const {
  Memory memory = data_->restore({});
  try {
    for (const auto& [layer, fields] : layers.as_map()) {
      data_->layout->layer_index(layer);  // Throws for an unknown layer.
      const std::string prefix = layer + '.';
      for (const auto& [name, value] : fields.as_map()) memory = memory.with(prefix + name, value);
    }
  } catch (const TypeError& error) {
    throw MemoryError(std::string("a memory is a map of layers, each a map of fields: ") + error.what());
  }
  return data_->load(memory);
}

MemoryUpdate MemoryManager::update_with(const Memory& memory, std::string_view skill, const Value& output) const {
  return data_->update(memory, skill, output);
}

}  // namespace cellflow
