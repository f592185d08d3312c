#include "runtime/workflow/memory_spec.hpp"

#include <cellflow/rules.hpp>
#include <cellflow/workflow.hpp>
#include <cstdint>

#include "runtime/expression/operators.hpp"
#include "runtime/workflow/spec_reading.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

// A field keeps the type of its default. One whose default is null takes any value.
void add_memory_field(MemorySchema& schema, const std::string& name, const Value& default_value) {
  if (cel::is_string(default_value)) {
    schema.add<std::string>(name, default_value.as<std::string>());
  } else if (cel::is_bool(default_value)) {
    schema.add<bool>(name, default_value.as<bool>());
  } else if (cel::is_double(default_value)) {
    schema.add<double>(name, default_value.as<double>());
  } else if (cel::is_number(default_value)) {
    schema.add<std::int64_t>(name, default_value.as<std::int64_t>());
  } else if (cel::is_list(default_value)) {
    schema.add<List>(name, default_value.as_list());
  } else if (cel::is_map(default_value)) {
    schema.add<Map>(name, default_value.as_map());
  } else {
    schema.add<Value>(name, default_value);
  }
}

Section section_of_field(const Yaml& key, const Yaml& value) {
  if (value.kind != Yaml::Kind::map)
    value.where.fail("the memory field " + in_quotes(key.text) + " takes a map, such as {default: 0}");
  return {value, "the memory field " + in_quotes(key.text), keys_of_part("memory_field")};
}

// Works like Memory::with(), but describes a wrong type in the words of workflow files, and not as a C++ type.
Memory with_field(const Memory& memory, const std::string& field, const Value& value) {
  try {
    return memory.with(field, value);
  } catch (const MemoryError&) {
    throw MemoryError(field + " keeps the type of its default, so it cannot go from " +
                      cel::describe(memory.at(field)) + " to " + cel::describe(value));
  }
}

Memory apply_changes(const Memory& before, const Value& changes) {
  Memory memory = before;
  for (const auto& [field, value] : changes.at(0).as_map()) memory = with_field(memory, field, value);
  for (const auto& [field, item] : changes.at(1).as_map()) memory = memory.with_item(field, item);
  return memory;
}

// One item of a field's `rules`: a name by itself, or a map from the name to its argument.
class RuleReader {
 public:
  RuleReader(const MemorySpec& memory, const std::string& field, const Yaml& yaml)
      : memory_(memory), field_(field), default_(memory.defaults.at(field)), yaml_(yaml) {
    if (yaml.kind == Yaml::Kind::map && yaml.entries.size() == 1) argument_ = yaml.entries[0].value;
    const Yaml& name = argument_ ? *yaml.entries[0].key : yaml;
    if (name.kind != Yaml::Kind::scalar)
      yaml.where.fail("a rule is a name, or a name with its argument, as in {never_decreases: [low, high]}");
    choice_of(name, "rule", words_of_choice("rule"));
    name_ = name.text;
  }

  // A rule that only keeps another field up to date has nothing to reject.
  bool always_repairs() const noexcept { return name_ == "remembers_previous"; }

  Rule read() const {
    if (name_ == "never_decreases") return read_never_decreases();
    if (name_ == "subset_of") return read_subset_of();
    if (always_repairs()) {
      need(argument_ != nullptr,
           "the field that is to hold the previous value, as in {remembers_previous: workflow.before}");
      return remembers_previous(field_, other_field(*argument_));
    }
    need(!argument_, "no argument");
    if (name_ == "append_only") {
      need(cel::is_list(default_), "a field whose default is a list");
      return append_only(field_);
    }
    need(cel::is_bool(default_), "a field whose default is true or false");
    return rules::latch(Field<bool>(field_));
  }

 private:
  void need(bool holds, const std::string& what) const {
    if (!holds) yaml_.where.fail("the rule " + name_ + " takes " + what);
  }

  const std::string& other_field(const Yaml& yaml) const {
    const std::string& name = text_of(yaml, "a memory field");
    memory_.default_of(name, yaml.where);
    return name;
  }

  Rule read_never_decreases() const {
    if (!argument_) {
      need(cel::is_number(default_),
           "a number, or the field's names from the lowest up, as in {never_decreases: [low, high]}");
      return number_never_decreases(field_);
    }
    need(cel::is_string(default_) || default_.is_null(), "a list of names only for a field that holds a string");
    std::vector<std::string> order;
    for (const Yaml::Pointer& name : items_of(argument_, name_)) order.push_back(text_of(*name, "a name"));
    return name_never_decreases(field_, order);
  }

  Rule read_subset_of() const {
    need(argument_ != nullptr, "another field, as in {subset_of: working.steps}");
    Yaml::Pointer other = argument_;
    std::string key;
    if (argument_->kind == Yaml::Kind::map) {
      const Section section(*argument_, "the rule subset_of", keys_of_part("subset_by_key"));
      other = section.need("field");
      key = text_of(*section.need("key"), "a key");
    }
    need(cel::is_list(default_) && cel::is_list(memory_.defaults.at(other_field(*other))), "two fields that are lists");
    return subset_of(field_, other->text, key);
  }

  const MemorySpec& memory_;
  const std::string& field_;
  const Value& default_;
  const Yaml& yaml_;
  Yaml::Pointer argument_;
  std::string name_;
};

}  // namespace

const Value& MemorySpec::default_of(const std::string& field, const Where& where) const {
  const Value* const found = defaults.find(field);
  if (found != nullptr) return *found;
  where.fail("unknown memory field " + in_quotes(field) +
             (defaults.empty() ? "; declare it under \"memory\"" : advice(field, keys_of(defaults))));
}

MemorySpec MemorySpec::read(const Yaml::Pointer& yaml, Map& traits) {
  MemorySchema schema;
  Map defaults;
  for (const auto& [key, value] : entries_of(yaml, "memory")) {
    const Value default_value = section_of_field(*key, *value).need("default")->to_value();
    try {
      add_memory_field(schema, key->text, default_value);
    } catch (const Error& error) {
      key->where.fail(error.what() + std::string(". The layers are core, semantic, episodic, workflow and working, "
                                                 "and the fields of episodic are lists"));
    }
    defaults.set(key->text, default_value);
  }
  MemorySpec memory{std::move(defaults), MemoryManager(schema)};
  memory.manager.add_handler(skill, {"semantic", "episodic", "workflow", "working"}, apply_changes);
  for (const auto& [key, value] : entries_of(yaml, "memory")) {
    const Section section = section_of_field(*key, *value);
    const Yaml::Pointer action = section["on_violation"];
    const bool repairs = action && choice_of(*action, "on_violation", words_of_choice("on_violation")) == 1;
    for (const Yaml::Pointer& item : items_of(section["rules"], "rules")) {
      const RuleReader rule(memory, key->text, *item);
      memory.manager.add_rule(rule.read(),
                              repairs || rule.always_repairs() ? OnViolation::repair : OnViolation::reject);
    }
    traits.set("the memory field " + key->text,
               Map{{"default", memory.defaults.at(key->text).to_json()},
                   {"rules", section["rules"] ? canonical_yaml(*section["rules"], false) : "nothing"},
                   {"on_violation", repairs ? "repair" : "reject"}});
  }
  try {
    memory.manager.initial();
  } catch (const Error& error) {
    yaml->where.fail(std::string("the defaults of the memory break its rules: ") + error.what());
  }
  return memory;
}

}  // namespace cellflow::detail
