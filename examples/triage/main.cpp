// One case through the triage assistant: an assessment, two steps done, and a recheck.
// Given a database, it leaves the case there for `cellflow history`.
#include <cellflow/cellflow.hpp>
#include <iostream>

#include "triage/workflow.hpp"

int main(int argc, char** argv) {
  const triage::Fields f;
  const cellflow::MemoryManager manager = triage::make_manager(f);
  const auto report = [&](const char* event, const cellflow::Memory& memory, const std::string& earlier) {
    std::cout << event << ": " << memory.get(f.severity) << earlier
              << (memory.get(f.escalation_required) ? ", escalation required, " : ", ")
              << memory.get(f.completed_steps).size() << " steps done\n";
  };

  cellflow::Runtime runtime({.trace = {.path = argc > 1 ? argv[1] : ""}});
  cellflow::Session session = runtime.session("case-1", manager);
  std::cout << session.memory().get(f.notice) << '\n';
  const cellflow::RunOptions in_session{.session_id = session.id(), .durable = true};

  report(
      "assessed",
      runtime.run(triage::make_assessment_plan(manager), {{"text", "A child with a high fever"}}, in_session).memory(),
      "");
  session.update("complete_step", 1);
  session.update("complete_step", 2);
  const cellflow::Memory after =
      runtime.run(triage::make_recheck_plan(f, manager), {{"worse", true}}, in_session).memory();
  report("rechecked", after, " (was " + after.get(f.previous_severity).value_or("unknown") + ")");
}
