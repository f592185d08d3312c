// State::show(): the text form of a State.
#include <cstddef>
#include <string>
#include <vector>

#include "state/cells/state_core.hpp"
#include "state/encoding/text.hpp"

namespace cellflow {
namespace {

using detail::SchemaData;
using detail::short_json;
using detail::StateCore;

std::string slot_text(const detail::Slot::Reading& reading) {
  if (reading.status == SlotStatus::skipped) return "(skipped)";
  if (reading.status == SlotStatus::failed) return "(failed: " + detail::read<Failure>(reading.value).message() + ")";
  return reading.status == SlotStatus::not_retained ? "(taken)" : short_json(reading.value);
}

// Describes a variable that has no written slot. Showing a State must not change the State, so the text names a pull
// ref without following it.
std::string unwritten_text(const StateCore& core, std::size_t index) {
  const SchemaData::Variable& variable = core.schema().variables[index];
  if (core.recycles(index)) return "(not retained)";
  if (variable.pull) return "(pulls " + core.schema().variables[variable.pull->other].full_name() + ")";
  if (variable.default_value) return "(default " + short_json(*variable.default_value) + ")";
  return "(absent)";
}

// A node's input shows the values of its source.
std::size_t shown_for(const StateCore& core, std::size_t index) {
  const SchemaData::Variable& variable = core.schema().variables[index];
  const bool is_input = core.schema().scopes[variable.scope].holds_inputs;
  return is_input && variable.pull ? variable.pull->other : index;
}

}  // namespace

std::string State::show() const {
  const SchemaData& schema = core_->schema();
  std::string text = "=== State: " + schema.name + " ===\n";
  for (std::size_t index = 0; index < schema.variables.size(); ++index) {
    const std::size_t shown = shown_for(*core_, index);
    const std::vector<Context> contexts = core_->contexts(shown);
    const bool only_main = contexts.size() == 1 && contexts[0].is_main();
    text += schema.variables[index].full_name();
    if (contexts.empty()) {
      text += ' ' + unwritten_text(*core_, index) + '\n';
      continue;
    }
    text += only_main ? " " : ":\n";
    for (const Context& context : contexts) {
      text += only_main ? "[" : "  [";
      text += context.to_string() + "] = " + slot_text(core_->read(shown, context)) + '\n';
    }
  }
  return text;
}

}  // namespace cellflow
