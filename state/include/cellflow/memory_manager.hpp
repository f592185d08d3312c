#pragma once

#include <cellflow/inputs.hpp>
#include <cellflow/memory.hpp>
#include <cellflow/rules.hpp>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace cellflow {

namespace detail {

struct ManagerData;

using Handler = std::function<Memory(const Memory&, const Value& output)>;

// Deduces the type of a handler's second parameter. It is used only inside decltype, so it has no definition.
template <class First, class Output>
std::remove_cvref_t<Output> output_of(const std::function<Memory(First, Output)>&);

}  // namespace detail

// The memory after an update, and the rules that fired during the update.
struct MemoryUpdate {
  Memory memory;
  std::vector<RuleFiring> firings;
};

// Defines the only ways in which a Memory can change: a handler for each skill, and the rules that every change must
// pass.
//
//   MemoryManager manager(schema);
//   manager.add_rule(rules::never_decreases(turns), OnViolation::reject);
//   manager.add_handler("count", {"workflow"},
//                       [=](const Memory& m, int n) { return m.with(turns, m.get(turns) + n); });
//   Memory next = manager.update(manager.initial(), "count", 1).memory;
//
// A copy is cheap and independent. Mistakes throw MemoryError, and a rule that rejects throws RuleViolation.
//
// Threads: any number may call the const members at once; handlers and rules are then called concurrently.
class MemoryManager {
 public:
  explicit MemoryManager(const MemorySchema& schema);
  MemoryManager(const MemoryManager&) = default;
  MemoryManager& operator=(const MemoryManager&) = default;

  void add_rule(const Rule& rule, OnViolation action);

  // `handler` is `Memory(const Memory&, const Output&)`, and may change only the named layers.
  template <class F>
  void add_handler(std::string skill, const std::vector<std::string>& layers, F handler) {
    using Output = decltype(detail::output_of(std::function(handler)));
    add_erased_handler(std::move(skill), layers, typeid(Output),
                       [typed = std::move(handler)](const Memory& memory, const Value& output) {
                         const Value conformed = detail::conform<Output>(output);
                         return typed(memory, detail::read<Output>(conformed));
                       });
  }

  // Returns a memory with every field at its default, except those given as `{"layer.field", value}`. Use this function
  // to set the read-only `core` layer.
  Memory initial(const Inputs& fields = {}) const;

  // Builds a memory from the output of Memory::to_value(). Missing fields take their defaults, and the rules are
  // checked.
  MemoryUpdate load(const Value& layers) const;

  // Runs the skill's handler and then the rules. `memory` itself never changes.
  template <class Output>
  MemoryUpdate update(const Memory& memory, std::string_view skill, Output&& output) const {
    return update_with(memory, skill, Value::of(std::forward<Output>(output)));
  }

 private:
  friend struct detail::ManagerData;

  void add_erased_handler(std::string skill, const std::vector<std::string>& layers, const std::type_info& output,
                          detail::Handler handler);
  MemoryUpdate update_with(const Memory& memory, std::string_view skill, const Value& output) const;

  std::shared_ptr<const detail::ManagerData> data_;
};

}  // namespace cellflow
