// The private data of MemorySchema, Memory, Rule and MemoryManager.
#pragma once

#include <cellflow/memory_manager.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <vector>

#include "state/memory/field_value.hpp"

namespace cellflow::detail {

// The layers and fields that a MemorySchema declares.
struct MemoryLayout {
  struct Layer {
    std::string name;
    LayerAccess access;
  };

  struct FieldInfo {
    std::string name;
    std::size_t layer;
    const FieldType* type;
    Value default_value;

    // These two functions check the type and return plain data. The MemoryError that they throw names the field.
    Value normalise(const Value& value) const;
    Value normalise_item(const Value& item) const;
  };

  // For an unknown name, these two functions throw a MemoryError that suggests the nearest name.
  std::size_t layer_index(std::string_view name) const;
  std::size_t field_index(std::string_view name) const;

  std::vector<Layer> layers;
  std::vector<FieldInfo> fields;
  Map positions;  // maps a field's name to its index in `fields`
};

struct MemoryData {
  std::shared_ptr<const MemoryLayout> layout;
  std::vector<FieldValue> values;
  std::uint64_t revision = 0;  // the number of updates since the memory was loaded
};

// Gives the library access to the private data of a Memory.
struct MemoryAccess {
  static const MemoryData& data(const Memory& memory) noexcept { return *memory.data_; }
  static Memory make(MemoryData data) { return Memory(std::make_shared<const MemoryData>(std::move(data))); }

  static const FieldValue& field(const Memory& memory, std::string_view name) {
    return data(memory).values[data(memory).layout->field_index(name)];
  }

  // `value` must be normalised already.
  static Memory with_plain(const Memory& memory, std::size_t field, FieldValue value);
  static Memory with_revision(const Memory& memory, std::uint64_t revision);

  // Returns {"layer.field": value, ...}.
  static Map fields(const Memory& memory);
};

struct RuleData {
  enum class Kind : std::uint8_t {
    guard,
    history,      // The rule keeps a list's items.
    bookkeeping,  // The rule protects nothing. It updates its field after the other rules have made their repairs.
  };

  std::string name;
  std::string field;                    // the field that the rule guards and repairs
  std::vector<std::string> also_reads;  // the other fields that the rule reads
  RuleTest holds;
  RuleRepair repair;
  Kind kind = Kind::guard;
  std::string parameters{};  // the rule's arguments as text, used to detect that the rule has changed

  Rule into_rule() && { return Rule(std::make_shared<const RuleData>(std::move(*this))); }
};

struct ManagerData {
  struct ActiveRule {
    std::shared_ptr<const RuleData> rule;
    OnViolation action;
  };

  struct Skill {
    std::vector<bool> may_write;  // by layer
    const std::type_info* output;
    Handler handler;
  };

  // What to do about a broken rule.
  enum class Enforce : std::uint8_t {
    as_declared,
    reject_all,
    override_all,
    // Used when a run produces a better result. That result replaces the items that the run appended before, and all
    // other rules repair.
    supersede,
  };

  static const std::shared_ptr<const ManagerData>& of(const MemoryManager& manager) noexcept { return manager.data_; }

  const Skill& skill(std::string_view name) const;

  // Builds a memory from `fields`, and checks only their types. Fields that the schema lacks are ignored.
  Memory restore(const Map& fields) const;

  // Checks the types and the rules. `memory` may belong to another schema.
  MemoryUpdate load(const Memory& memory) const;

  MemoryUpdate update(const Memory& memory, std::string_view skill_name, const Value& output) const;
  MemoryUpdate enforce(const Memory& before, const Memory& draft, Enforce how) const;

  std::shared_ptr<const MemoryLayout> layout;
  std::vector<ActiveRule> rules;  // the implicit rules of append-only layers, and the user's rules
  std::map<std::string, Skill, std::less<>> skills;
};

// These two functions convert firings to data for a trace or a log, and back. Long values are cut.
Value firings_to_value(const std::vector<RuleFiring>& firings);
std::vector<RuleFiring> firings_from_value(const Value& value);

}  // namespace cellflow::detail
