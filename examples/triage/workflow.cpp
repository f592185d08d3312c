#include "triage/workflow.hpp"

#include <algorithm>
#include <cctype>
#include <cellflow/graph.hpp>
#include <condition_variable>
#include <mutex>

using cellflow::Memory;
using cellflow::Value;

Value cellflow::Codec<triage::Action>::encode(const triage::Action& action) {
  return Map{
      {"id", action.id}, {"text", action.text}, {"critical", action.critical}, {"repeatable", action.repeatable}};
}

triage::Action cellflow::Codec<triage::Action>::decode(const Value& value) {
  return {value.at("id").as<int>(), value.at("text").as<std::string>(), value.at("critical").as<bool>(),
          value.at("repeatable").as<bool>()};
}

Value cellflow::Codec<triage::Assessment>::encode(const triage::Assessment& assessment) {
  return Map{{"kind", assessment.kind},
             {"severity", assessment.severity},
             {"reason", assessment.reason},
             {"actions", Value::of(assessment.actions)},
             {"description", assessment.description}};
}

triage::Assessment cellflow::Codec<triage::Assessment>::decode(const Value& value) {
  return {value.at("kind").as<std::string>(), value.at("severity").as<std::string>(),
          value.at("reason").as<std::string>(), value.at("actions").as<std::vector<triage::Action>>(),
          value.at("description").as<std::string>()};
}

namespace triage {
namespace {

std::vector<std::string> severities() { return {"low", "moderate", "high", "critical"}; }

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return text;
}

// Every action has an id of its own, so a step done for one kind never counts for another.
Assessment classify(const std::string& text) {
  const auto mentions = [&](std::initializer_list<const char*> words) {
    return std::ranges::any_of(words, [&](const char* word) { return text.find(word) != std::string::npos; });
  };
  // "t breathe" is the end of "cannot breathe" and "can't breathe", whichever apostrophe that has.
  if (mentions({"stopped breathing", "stops breathing", "t breathe", "not breathing", "'t breathing", "’t breathing",
                "no pulse", "unconscious", "unresponsive", "passed out", "choking", "chest pain", "seizure"})) {
    return {"emergency",
            "critical",
            "signs of an emergency",
            {{11, "Call the emergency number", true, false}, {12, "Stay with the person", true, false}}};
  }
  if (mentions({"fever"})) {
    const bool high = mentions({"high", "103", "104"});
    return {
        "fever",
        high ? "high" : "moderate",
        high ? "a high fever" : "",
        {{1, "Take the temperature", false, true}, {2, "Offer water", false, true}, {3, "Call a doctor", high, false}}};
  }
  return {"unclear",
          "low",
          "",
          {{21, "Note what has changed, and when", false, true},
           {22, "Ask a professional if you are unsure", false, false}}};
}

Assessment assess(const std::string& description, const std::string& normalised) {
  Assessment assessment = classify(normalised);
  assessment.description = description;
  return assessment;
}

void wait_for(std::chrono::milliseconds delay, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  if (std::condition_variable_any().wait_for(lock, stop, delay, [&] { return stop.stop_requested(); }))
    throw std::runtime_error("stopped");
}

// A case never loses a step, since it may have been completed already, or be what the case's severity calls for.
std::vector<Action> merged(std::vector<Action> actions, const std::vector<Action>& more) {
  for (const Action& action : more) {
    const auto known = std::ranges::find(actions, action.id, &Action::id);
    if (known == actions.end()) {
      actions.push_back(action);
    } else {
      known->critical = known->critical || action.critical;
    }
  }
  return actions;
}

Assessment recheck(const Fields& f, const Memory& memory, bool worse) {
  if (memory.get(f.kind).empty()) throw OutOfOrder("there is no assessment to recheck yet");
  const std::vector<std::string> order = severities();
  auto level = std::ranges::find(order, memory.get(f.severity));
  if (worse && level + 1 != order.end()) ++level;
  return {memory.get(f.kind), *level, worse ? "the symptoms got worse" : "", memory.get(f.actions),
          memory.get(f.description)};
}

}  // namespace

cellflow::MemoryManager make_manager(const Fields& f) {
  namespace rules = cellflow::rules;
  constexpr auto repair = cellflow::OnViolation::repair;
  cellflow::MemoryManager manager(f.schema);
  manager.add_rule(rules::never_decreases(f.severity, severities()), repair);
  manager.add_rule(rules::remembers_previous(f.severity, f.previous_severity), repair);
  manager.add_rule(rules::latch(f.escalation_required), repair);
  manager.add_rule(rules::subset_of(f.completed_steps, f.actions, "id"), repair);

  // It writes the severity that it was told. Keeping the severity up and the escalation on is the rules' work.
  const auto take = [f](const Memory& memory, const Assessment& assessment) {
    const bool escalate = !assessment.reason.empty();
    const Memory next = memory.with(f.kind, assessment.kind)
                            .with(f.description, assessment.description)
                            .with(f.severity, assessment.severity)
                            .with(f.actions, merged(memory.get(f.actions), assessment.actions))
                            .with(f.escalation_required, escalate);
    return escalate ? next.with_item(f.escalation_history, assessment.reason) : next;
  };
  for (const char* skill : {"assess", "recheck"}) manager.add_handler(skill, {"episodic", "workflow", "working"}, take);
  manager.add_handler("complete_step", {"workflow"}, [f](const Memory& memory, int id) {
    return std::ranges::count(memory.get(f.completed_steps), id) != 0 ? memory
                                                                      : memory.with_item(f.completed_steps, id);
  });
  return manager;
}

cellflow::Plan make_assessment_plan(const cellflow::MemoryManager& manager, std::chrono::milliseconds delay) {
  cellflow::Graph g("triage");
  g.use_memory(manager);
  const auto text = g.input<std::string>("text");
  const auto assessment = g.node("assess", assess, text, g.node("normalise", lower_case, text));
  if (delay.count() != 0) {
    assessment.after(
        g.node("delay", [delay](cellflow::NodeContext& node) { wait_for(delay, node.stop_token()); }).blocking());
  }
  g.update(assessment);
  return g.compile();
}

cellflow::Plan make_step_plan(const Fields& f, const cellflow::MemoryManager& manager) {
  cellflow::Graph g("triage_step");
  g.use_memory(manager);
  const auto known = [f](const Memory& memory, int id) {
    if (std::ranges::count(memory.get(f.actions), id, &Action::id) == 0)
      throw OutOfOrder("this case has no step " + std::to_string(id));
    return id;
  };
  g.update(g.node("complete_step", known, g.memory(), g.input<int>("step")));
  return g.compile();
}

cellflow::Plan make_recheck_plan(const Fields& f, const cellflow::MemoryManager& manager) {
  cellflow::Graph g("triage_recheck");
  g.use_memory(manager);
  const auto again = [f](const Memory& memory, bool worse) { return recheck(f, memory, worse); };
  g.update(g.node("recheck", again, g.memory(), g.input<bool>("worse")));
  return g.compile();
}

}  // namespace triage
