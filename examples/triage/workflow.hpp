// A triage assistant with guarded memory. It is a demonstration of rules and sessions, and is not medical advice: it
// matches keywords, and has no model.
#pragma once

#include <cellflow/memory_manager.hpp>
#include <cellflow/plan.hpp>
#include <optional>
#include <string>
#include <vector>

namespace triage {

struct Action {
  int id = 0;
  std::string text;
  bool critical = false;
  bool repeatable = false;
};

struct Assessment {
  std::string kind;
  std::string severity;
  std::string reason;  // for escalating; empty if there is none
  std::vector<Action> actions;
};

}  // namespace triage

template <>
struct cellflow::Codec<triage::Action> {
  static Value encode(const triage::Action& action);
  static triage::Action decode(const Value& value);
};

template <>
struct cellflow::Codec<triage::Assessment> {
  static Value encode(const triage::Assessment& assessment);
  static triage::Assessment decode(const Value& value);
};

namespace triage {

struct Fields {
  template <class T>
  using Field = cellflow::Field<T>;
  using Text = std::string;

  cellflow::MemorySchema schema;
  Field<Text> notice = schema.add<Text>(
      "core.notice", "A demonstration, not medical advice. In an emergency, call your local emergency number.");
  Field<std::vector<Text>> escalation_history = schema.add<std::vector<Text>>("episodic.escalation_history");
  Field<Text> severity = schema.add<Text>("workflow.severity", "low");
  Field<std::optional<Text>> previous_severity = schema.add<std::optional<Text>>("workflow.previous_severity");
  Field<bool> escalation_required = schema.add<bool>("workflow.escalation_required");
  Field<std::vector<int>> completed_steps = schema.add<std::vector<int>>("workflow.completed_steps");
  Field<Text> kind = schema.add<Text>("working.kind");
  Field<std::vector<Action>> actions = schema.add<std::vector<Action>>("working.actions");
};

// Its skills are "assess" and "recheck", which take an Assessment, and "complete_step", which takes an action's id.
cellflow::MemoryManager make_manager(const Fields& f);

// Takes "text", a description of the situation.
cellflow::Plan make_assessment_plan(const cellflow::MemoryManager& manager);

// Takes "worse", a bool.
cellflow::Plan make_recheck_plan(const Fields& f, const cellflow::MemoryManager& manager);

}  // namespace triage
