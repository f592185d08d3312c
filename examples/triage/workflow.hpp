// A triage assistant with guarded memory. It is a demonstration of rules and sessions, and is not medical advice: it
// matches keywords, and has no model.
#pragma once

#include <cellflow/memory_manager.hpp>
#include <cellflow/plan.hpp>
#include <chrono>
#include <optional>
#include <stdexcept>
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
  std::string description{};  // the user's own words
};

// What a run fails with if the case is not at a point where the request makes sense.
class OutOfOrder : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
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
  Field<Text> description = schema.add<Text>("working.description");
  Field<Text> kind = schema.add<Text>("working.kind");
  Field<std::vector<Action>> actions = schema.add<std::vector<Action>>("working.actions");
};

// Its skills are "assess" and "recheck", which take an Assessment, and "complete_step", which takes an action's id.
cellflow::MemoryManager make_manager(const Fields& f);

// Takes "text", a description of the situation. With a `delay`, it first waits as a call to a model would.
cellflow::Plan make_assessment_plan(const cellflow::MemoryManager& manager, std::chrono::milliseconds delay = {});

// Takes "step", the id of one of the case's actions.
cellflow::Plan make_step_plan(const Fields& f, const cellflow::MemoryManager& manager);

// Takes "worse", a bool.
cellflow::Plan make_recheck_plan(const Fields& f, const cellflow::MemoryManager& manager);

}  // namespace triage
