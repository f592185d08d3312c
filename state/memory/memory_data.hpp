// What MemorySchema, Memory, Rule and MemoryManager hold.
#pragma once

#include <cellflow/memory_manager.hpp>
#include <cstdint>
#include <map>
#include <optional>

namespace cellflow::detail {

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

    // Both name the field in what they throw.
    Value normalise(const Value& value) const;
    Value normalise_item(const Value& item) const;
  };

  // Both throw MemoryError, with the nearest name.
  std::size_t layer_index(std::string_view name) const;
  std::size_t field_index(std::string_view name) const;

  std::vector<Layer> layers;
  std::vector<FieldInfo> fields;
  Map positions;  // of the fields, by name
};

struct MemoryData {
  std::shared_ptr<const MemoryLayout> layout;
  std::vector<Value> values;   // plain data, by field
  std::uint64_t revision = 0;  // the updates since it was loaded
};

struct MemoryAccess {
  static const MemoryData& data(const Memory& memory) noexcept { return *memory.data_; }
  static Memory make(MemoryData data) { return Memory(std::make_shared<const MemoryData>(std::move(data))); }

  // `value` must be normalised already.
  static Memory with_plain(const Memory& memory, std::size_t field, Value value);
  static Memory with_revision(const Memory& memory, std::uint64_t revision);

  // {"layer.field": value, ...}
  static Map fields(const Memory& memory);
};

struct RuleData {
  enum class Kind : std::uint8_t {
    guard,
    history,      // it keeps a list's items
    bookkeeping,  // it protects nothing, and follows what the other rules leave
  };

  std::string name;
  std::string field;                    // the one that it guards and repairs
  std::vector<std::string> also_reads;  // other fields
  RuleTest holds;
  RuleRepair repair;
  Kind kind = Kind::guard;
  std::string parameters{};  // as text, to tell whether the rule has changed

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
    supersede,  // for a run's better result: it replaces the items that the run appended, and the other rules repair
  };

  static const std::shared_ptr<const ManagerData>& of(const MemoryManager& manager) noexcept { return manager.data_; }

  const Skill& skill(std::string_view name) const;

  // Checks types and nothing else. Fields that the schema lacks are passed over.
  Memory restore(const Map& fields) const;

  // Also checks the rules. `memory` may be of another schema.
  MemoryUpdate load(const Memory& memory) const;

  MemoryUpdate update(const Memory& memory, std::string_view skill_name, const Value& output) const;
  MemoryUpdate enforce(const Memory& before, const Memory& draft, Enforce how) const;

  std::shared_ptr<const MemoryLayout> layout;
  std::vector<ActiveRule> rules;  // those of the append-only layers, and the user's
  std::map<std::string, Skill, std::less<>> skills;
};

// Whether two plain values are the same to the bit and in the same order. It is quick where they share storage.
bool same_data(const Value& first, const Value& second) noexcept;

// Whether both are lists, and `longer` starts with `shorter`.
bool extends(const Value& shorter, const Value& longer) noexcept;

// As data for a trace or a log, with long values cut; and back.
Value firings_to_value(const std::vector<RuleFiring>& firings);
std::vector<RuleFiring> firings_from_value(const Value& value);

}  // namespace cellflow::detail
