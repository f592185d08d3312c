#include "runtime/graph/memory_update.hpp"

#include <cellflow/value.hpp>
#include <cstddef>
#include <optional>
#include <utility>

namespace cellflow::detail {
namespace {

class MemoryUpdateFunction final : public Function {
 public:
  MemoryUpdateFunction(std::shared_ptr<const ManagerData> manager, std::string skill, const UpdateItems* items,
                       std::unique_ptr<const Function> compute = nullptr) noexcept
      : manager_(std::move(manager)), skill_(std::move(skill)), items_(items), compute_(std::move(compute)) {}

  void call(const Operand* arguments, Levels levels, Slot* outputs, NodeContext& context) const override {
    const auto& before = read<Memory>(arguments[0].in(levels));
    Slot computed;
    if (compute_) compute_->call(arguments, levels, &computed, context);
    const Value& source = compute_ ? computed.peek() : arguments[1].in(levels);
    MemoryUpdate total{before, {}};
    try {
      if (items_ == nullptr) {
        apply(total, source);
      } else {
        const std::size_t size = items_->size(source);
        for (std::size_t i = 0; i < size; ++i) {
          if (const std::optional<Value> item = items_->item(source, i)) apply(total, *item);
        }
      }
    } catch (const RuleViolation& violation) {
      note_firings(context, {violation.firing()});
      throw;
    }
    Value after = wrap<Memory>(MemoryAccess::with_revision(total.memory, MemoryAccess::data(before).revision + 1));
    note_firings(context, total.firings);
    outputs->publish(std::move(after));
  }

 private:
  void apply(MemoryUpdate& total, const Value& output) const {
    const MemoryUpdate next = manager_->update(total.memory, skill_, output);
    total.memory = next.memory;
    total.firings.insert(total.firings.end(), next.firings.begin(), next.firings.end());
  }

  std::shared_ptr<const ManagerData> manager_;
  std::string skill_;
  const UpdateItems* items_;
  std::unique_ptr<const Function> compute_;  // null if the second argument goes to the handler
};

}  // namespace

std::shared_ptr<const Function> make_memory_update(std::shared_ptr<const ManagerData> manager, std::string skill,
                                                   const UpdateItems* items) {
  return std::make_shared<MemoryUpdateFunction>(std::move(manager), std::move(skill), items);
}

std::shared_ptr<const Function> make_computed_update(std::shared_ptr<const ManagerData> manager, std::string skill,
                                                     std::unique_ptr<const Function> compute) {
  return std::make_shared<MemoryUpdateFunction>(std::move(manager), std::move(skill), nullptr, std::move(compute));
}

}  // namespace cellflow::detail
