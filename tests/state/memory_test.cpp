#include <cmath>

#include "support/child.hpp"
#include "support/stores.hpp"

namespace cellflow {
namespace {

using Action = RuleFiring::Action;

class Memories : public testing::Test {
 protected:
  // A handler that writes whatever it is given, so that only the manager stands in the way.
  Memories() {
    manager.add_handler("write", {"episodic", "workflow"}, [](const Memory& memory, const Map& writes) {
      Memory next = memory;
      for (const auto& [field, value] : writes) next = next.with(field, value);
      return next;
    });
  }

  MemoryUpdate write(const Memory& memory, const Map& writes) const { return manager.update(memory, "write", writes); }
  std::string refusal(const Memory& memory, const Map& writes) const {
    return thrown<MemoryError>([&] { write(memory, writes); });
  }

  MemorySchema schema;
  Field<std::string> name = schema.add<std::string>("core.name", "Ada");
  Field<std::string> facts = schema.add<std::string>("semantic.facts", std::string(1000, 'x'));
  Field<Texts> events = schema.add<Texts>("episodic.events");
  Field<double> score = schema.add<double>("workflow.score");
  Field<std::string> level = schema.add<std::string>("workflow.level", "low");
  Field<std::optional<std::string>> previous = schema.add<std::optional<std::string>>("workflow.previous");
  Field<bool> alarm = schema.add<bool>("workflow.alarm");
  Field<Ints> steps = schema.add<Ints>("workflow.steps", {1, 2, 3});
  Field<Ints> done = schema.add<Ints>("workflow.done");
  MemoryManager manager{schema};
};

TEST_F(Memories, StartFullyPopulatedAndLoadWhatTheyGive) {
  const Memory memory = manager.initial({{"core.name", "Grace"}, {"workflow.score", 2}});
  EXPECT_EQ(memory.get(name), "Grace");
  EXPECT_EQ(memory.at("workflow.score"), 2.0);
  EXPECT_EQ(memory.to_value().at("episodic").to_json() + memory.to_value().at("working").to_json(),
            R"({"events":[]}{})");
  EXPECT_THAT(difference(memory, manager.load(memory.to_value()).memory), ElementsAre());
  EXPECT_EQ(manager.load(Map{{"workflow", Map{{"alarm", true}}}}).memory.get(steps), (Ints{1, 2, 3}));
  EXPECT_THROW(manager.load(Map{{"workflow", Map{{"alarms", true}}}}), MemoryError);
  EXPECT_THROW(manager.load(List{}), MemoryError);
}

TEST_F(Memories, ANewVersionSharesWhatDidNotChange) {
  const Memory before = manager.initial();
  const Memory after = write(before, {{"workflow.score", 1.5}}).memory;
  EXPECT_EQ(after.at("semantic.facts").as_string().data(), before.at("semantic.facts").as_string().data());
  EXPECT_THAT(difference(before, after), ElementsAre(FieldChange{"workflow.score", 0.0, 1.5}));
}

TEST_F(Memories, AHandlerIsHeldToItsLayersFieldsAndTypes) {
  const Memory memory = write(manager.initial(), {{"episodic.events", List{"born"}}}).memory;
  const Value before = memory.to_value();
  EXPECT_EQ(refusal(memory, {{"core.name", "Eve"}}),
            R"(the handler "write" changed core.name, but the layer "core" is read-only)");
  EXPECT_THAT(refusal(memory, {{"semantic.facts", ""}}),
              HasSubstr(R"("semantic" is not among those that it declares)"));
  EXPECT_EQ(refusal(memory, {{"workflow.scores", 1}}),
            R"(unknown memory field "workflow.scores"; did you mean "workflow.score"?)");
  EXPECT_EQ(refusal(memory, {{"workflow.alarm", "yes"}}), R"(workflow.alarm: expected bool, got the string "yes")");
  EXPECT_THAT(refusal(memory, {{"episodic.events", List{"reborn"}}}), HasSubstr("append_only rejects episodic.events"));
  EXPECT_THAT(thrown<MemoryError>([&] { manager.update(memory, "wrote", 1); }), HasSubstr(R"(did you mean "write"?)"));
  EXPECT_EQ(memory.to_value(), before);
}

TEST_F(Memories, MistakesInDefinitionsAreRefused) {
  const auto same = [](const Memory& memory, int /*output*/) { return memory; };
  EXPECT_THROW(manager.add_handler("a", {"core"}, same), MemoryError);
  EXPECT_THROW(manager.add_handler("b", {"nowhere"}, same), MemoryError);
  EXPECT_THROW(manager.add_handler("write", {}, same), MemoryError);
  EXPECT_THROW(manager.add_rule(rules::latch(Field<bool>("workflow.missing")), OnViolation::reject), MemoryError);
  for (const char* bad : {"workflow", "nowhere.x", "workflow.score", "episodic.not_a_list", "workflow.a.b"})
    EXPECT_THROW(schema.add<int>(bad), MemoryError) << bad;
  EXPECT_THROW(schema.add_layer("core"), MemoryError);
}

TEST_F(Memories, TheUsersOwnLayersWorkLikeTheStandardOnes) {
  schema.add_layer("audit", LayerAccess::append_only);
  const auto lines = schema.add<Ints>("audit.lines");
  MemoryManager own(schema);
  own.add_handler("keep", {"audit"}, [=](const Memory& memory, Int n) {
    return n == 0 ? memory.with(lines, {}) : memory.with_item(lines, n);
  });
  const Memory memory = own.update(manager.initial(), "keep", 7).memory;  // from a memory of the earlier schema
  EXPECT_EQ(memory.get(lines), Ints{7});
  EXPECT_THROW(own.update(memory, "keep", 0), RuleViolation);
}

TEST_F(Memories, ARejectedWriteKeepsTheValidOneOutTooAndNamesRuleAndValues) {
  manager.add_rule(rules::never_decreases(score), OnViolation::reject);
  const Memory memory = manager.initial({{"workflow.score", 5}});
  try {
    write(memory, {{"workflow.alarm", true}, {"workflow.score", 4}});
    FAIL();
  } catch (const RuleViolation& violation) {
    EXPECT_STREQ(violation.what(), "the rule never_decreases rejects workflow.score going from 5.0 to 4.0");
    EXPECT_EQ(violation.firing(), (RuleFiring{"never_decreases", "workflow.score", Action::rejected, 5.0, 4.0, 5.0}));
  }
  EXPECT_FALSE(memory.get(alarm));
  EXPECT_THAT(refusal(memory, {{"workflow.score", std::nan("")}}), HasSubstr("never_decreases"));
}

TEST_F(Memories, EachRuleRepairsAndSaysSo) {
  manager.add_rule(rules::remembers_previous(level, previous),
                   OnViolation::repair);  // before the rule that it must follow
  manager.add_rule(rules::never_decreases(level, {"low", "mid", "high"}), OnViolation::repair);
  manager.add_rule(rules::latch(alarm), OnViolation::repair);
  manager.add_rule(rules::append_only(events), OnViolation::repair);
  manager.add_rule(rules::subset_of(done, steps), OnViolation::repair);
  const Memory up = write(manager.initial(),
                          {{"workflow.level", "mid"}, {"workflow.alarm", true}, {"episodic.events", List{"a", "b"}}})
                        .memory;
  EXPECT_EQ(up.get(previous), "low");

  const MemoryUpdate down = write(up, {{"workflow.level", "low"},
                                       {"workflow.alarm", false},
                                       {"episodic.events", List{"b", "c"}},
                                       {"workflow.done", List{2, 9}}});
  EXPECT_THAT(down.firings,
              ElementsAre(RuleFiring{"never_decreases", "workflow.level", Action::repaired, "mid", "low", "mid"},
                          RuleFiring{"latch", "workflow.alarm", Action::repaired, true, false, true},
                          RuleFiring{"append_only", "episodic.events", Action::repaired, List{"a", "b"}, List{"b", "c"},
                                     List{"a", "b", "c"}},
                          RuleFiring{"subset_of", "workflow.done", Action::repaired, List{}, List{2, 9}, List{2}}));
  EXPECT_EQ(down.memory.get(previous), "low");
  EXPECT_EQ(write(down.memory, {{"workflow.steps", List{1}}}).memory.get(done), Ints{});
  EXPECT_EQ(write(up, {{"workflow.level", "unheard of"}}).memory.get(level), "mid");
}

TEST_F(Memories, RulesAreCheckedWhenMemoryIsLoaded) {
  manager.add_rule(rules::subset_of(done, steps), OnViolation::repair);
  manager.add_rule(rules::never_decreases(level, {"low", "high"}), OnViolation::repair);
  const MemoryUpdate loaded = manager.load(Map{{"workflow", Map{{"done", List{1, 99}}}}});
  EXPECT_EQ(loaded.memory.get(done), Ints{1});
  EXPECT_EQ(loaded.firings.size(), 1U);
  EXPECT_EQ(thrown<RuleViolation>([&] { manager.initial({{"workflow.level", "odd"}}); }),
            R"(the rule never_decreases rejects workflow.level = "odd", and cannot repair it)");
}

TEST_F(Memories, CustomRulesRepairOrRejectAndRulesThatFightAreRefused) {
  const auto capped = [field = score](const Memory& /*before*/, const Memory& after) { return after.get(field) <= 10; };
  manager.add_rule(
      rules::custom("cap", score, capped,
                    [field = score](const Memory& /*before*/, const Memory& after) { return after.with(field, 10); }),
      OnViolation::repair);
  EXPECT_EQ(write(manager.initial(), {{"workflow.score", 50}}).memory.get(score), 10);

  manager.add_rule(rules::append_only(done), OnViolation::repair);
  manager.add_rule(rules::subset_of(done, steps), OnViolation::repair);
  EXPECT_THAT(refusal(manager.initial({{"workflow.done", Ints{3}}}), {{"workflow.steps", List{1}}}),
              HasSubstr("another rule undoes its repair"));
}

TEST(MemoryLists, GrowByAMillionAppendsAndEachVersionKeepsItsOwnItems) {
  MemorySchema schema;
  const auto log = schema.add<Ints>("episodic.log");
  MemoryManager manager(schema);
  manager.add_handler("log", {"episodic"}, [log](const Memory& m, Int n) { return m.with_item(log, n); });
  const Ints items = counting(support::sanitized ? 50'000 : 1'000'000);
  Memory memory = manager.initial();
  for (const Int item : items) memory = manager.update(memory, "log", item).memory;
  const Memory left = manager.update(memory, "log", -1).memory;
  const Memory right = manager.update(memory, "log", -2).memory;
  EXPECT_TRUE(memory.get(log) == items);
  EXPECT_EQ(left.get(log).back(), -1);
  EXPECT_EQ(right.get(log).back(), -2);
  EXPECT_EQ(difference(left, right).size(), 1U);
}

}  // namespace
}  // namespace cellflow
