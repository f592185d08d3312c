#include "support/stores.hpp"
#include "triage/workflow.hpp"

namespace cellflow {
namespace {

class Triage : public InEachStore {
 protected:
  Session patient(const std::string& id = "case") { return runtime().session(id, guard); }

  Memory assess(const std::string& text, const std::string& id = "case") {
    return runtime()
        .run(triage::make_assessment_plan(guard), {{"text", text}}, {.session_id = id, .durable = true})
        .memory();
  }

  Memory recheck(bool worse) {
    return runtime().run(triage::make_recheck_plan(f, guard), {{"worse", worse}}, {.session_id = "case"}).memory();
  }

  const triage::Fields f;
  const MemoryManager guard = triage::make_manager(f);
};

INSTANTIATE_TEST_SUITE_P(Stores, Triage, testing::ValuesIn(both_stores()), testing::PrintToStringParamName());

TEST_P(Triage, TheSafetyRulesRepairADowngrade) {
  assess("high fever");
  patient().update("complete_step", 99);
  EXPECT_THAT(patient().memory().get(f.completed_steps), ElementsAre());
  EXPECT_EQ(assess("a slight cough").get(f.severity), "high");
  Texts fired;
  const std::vector<SessionVersion> history = patient().history();
  for (const RuleFiring& firing : history.back().firings) fired.push_back(firing.rule);
  EXPECT_THAT(fired, ElementsAre("never_decreases", "latch"));
}

TEST_P(Triage, EveryMemoryFieldIsPresentFromTheStart) {
  const Value memory = assess("a slight cough").to_value();
  EXPECT_EQ(memory.at("workflow").to_json(),
            R"({"severity":"low","previous_severity":null,"escalation_required":false,"completed_steps":[]})");
  EXPECT_EQ(memory.at("episodic").to_json(), R"({"escalation_history":[]})");
}

TEST_P(Triage, CompletedStepsSurviveRechecks) {
  assess("fever");
  patient().update("complete_step", 2);
  recheck(false);
  EXPECT_THAT(recheck(true).get(f.completed_steps), ElementsAre(2));
}

TEST_P(Triage, ThePreviousSeverityIsTheOneBeforeTheLastChange) {
  assess("fever");
  EXPECT_EQ(recheck(true).get(f.previous_severity), "moderate");
  EXPECT_EQ(recheck(false).get(f.previous_severity), "moderate");
}

TEST_P(Triage, AnEscalationCannotBeRemoved) {
  assess("chest pain");
  const Memory memory = recheck(false);
  EXPECT_TRUE(memory.get(f.escalation_required));
  EXPECT_THAT(memory.get(f.escalation_history), ElementsAre("signs of an emergency"));
}

TEST_P(Triage, EachCaseKeepsItsOwnState) {
  assess("fever", "one");
  assess("unconscious", "two");
  restart();
  EXPECT_EQ(patient("one").memory().get(f.severity) + ' ' + patient("two").memory().get(f.severity),
            "moderate critical");
}

TEST_P(Triage, AHighFeverThatWorsensBecomesCriticalAndKeepsItsSteps) {
  const Memory first = assess("Child has high fever of 103°F");
  EXPECT_EQ(first.get(f.severity), "high");
  EXPECT_TRUE(first.get(f.escalation_required));
  EXPECT_THAT(first.get(f.completed_steps), ElementsAre());
  patient().update("complete_step", 1);
  patient().update("complete_step", 2);
  restart();
  const Memory after = recheck(true);
  EXPECT_EQ(after.get(f.severity), "critical");
  EXPECT_EQ(after.get(f.previous_severity), "high");
  EXPECT_THAT(after.get(f.completed_steps), ElementsAre(1, 2));
  EXPECT_TRUE(after.get(f.escalation_required));
  EXPECT_THAT(guard.load(after.to_value()).firings, ElementsAre());
}

}  // namespace
}  // namespace cellflow
