#include "runtime/host/inputs.hpp"

#include "runtime/graph/find_named.hpp"
#include "state/cells/span_log.hpp"

namespace cellflow::detail {
namespace {

// `slot_of` returns the Slot that takes a PlanInput's value.
template <class SlotOf>
void bind_each(const PlanData& plan, const Inputs& inputs, SlotOf slot_of) {
  const std::string& workflow = plan.schema.name;
  const auto refuse = [&](const std::string& input, const std::string& problem) {
    throw InputError(workflow + ": input " + in_quotes(input) + problem);
  };
  for (const Input& given : inputs) {
    const PlanInput& input = find_named<InputError>(plan.inputs, given.name, workflow, "input");
    Slot& slot = slot_of(input);
    if (slot.status() != SlotStatus::absent) refuse(input.name, " is given twice");
    try {
      slot.publish(input.conform(given.value));
    } catch (const std::bad_alloc&) {
      throw;
    } catch (...) {  // a Codec can throw anything
      refuse(input.name, ": " + current_exception_message());
    }
  }
  for (const PlanInput& input : plan.inputs) {
    Slot& slot = slot_of(input);
    if (slot.status() != SlotStatus::absent) continue;
    if (input.default_value) {
      slot.publish(*input.default_value);
    } else {
      refuse(input.name, " is missing");
    }
  }
}

}  // namespace

void bind_inputs(const PlanData& plan, const Inputs& inputs, Slot* main) {
  bind_each(plan, inputs, [&](const PlanInput& input) -> Slot& { return main[input.slot]; });
}

void conform_inputs(const PlanData& plan, Inputs& inputs) {
  std::vector<Slot> slots(plan.inputs.size());
  const auto slot_of = [&](const PlanInput& input) -> Slot& {
    return slots[static_cast<std::size_t>(&input - plan.inputs.data())];
  };
  bind_each(plan, inputs, slot_of);
  for (Input& given : inputs)
    given.value = slot_of(find_named<InputError>(plan.inputs, given.name, plan.schema.name, "input")).take();
}

}  // namespace cellflow::detail
