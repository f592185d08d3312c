#include "runtime/graph/memory_update.hpp"

#include <cellflow/value.hpp>
#include <cstddef>
#include <optional>
#include <utility>

namespace cellflow::detail {
namespace {

class MemoryUpdateFunction final : public Function {
 public:
  MemoryUpdateFunction(std::shared_ptr<const ManagerData> manager, std::string skill, const UpdateItems* items) noexcept
      : manager_(std::move(manager)), skill_(std::move(skill)), items_(items) {}

  void call(const Operand* arguments, Levels levels, Slot* outputs, NodeContext& context) const override {
    const auto& before = read<Memory>(arguments[0].in(levels));
    const Value& source = arguments[1].in(levels);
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
};

}  // namespace

std::shared_ptr<const Function> make_memory_update(std::shared_ptr<const ManagerData> manager, std::string skill,
                                                   const UpdateItems* items) {
  return std::make_shared<MemoryUpdateFunction>(std::move(manager), std::move(skill), items);
}

}  // namespace cellflow::detail
