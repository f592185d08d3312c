#include <atomic>
#include <set>

#include "support/fixture.hpp"

namespace cellflow {
namespace {

Value times_ten(const Value& value) { return value.as<int>() * 10; }

class KeyedState : public testing::Test {
 protected:
  Schema schema{"flow"};
  std::size_t a = schema.add("flow", "a");
  std::size_t b = schema.add("flow.node", "b");
  std::size_t c = schema.add("flow.node", "c");
  std::size_t fallback = schema.add("flow.node", "fallback", 99);
};

TEST_F(KeyedState, EachContextHasItsOwnSlot) {
  State state(schema);
  state.set("flow.node", "fallback", 10, "[0]");
  state.set("flow.node", "fallback", 20, "[1]");
  state.set("flow.node", "fallback", 30);
  EXPECT_EQ(state.get("flow.node", "fallback", "[0]"), 10);
  EXPECT_EQ(state.get("flow.node", "fallback", "[1]"), 20);
  EXPECT_EQ(state.get("flow.node", "fallback", "main"), 30);
  EXPECT_EQ(state.get("flow.node", "fallback", "[2]"), 99);
  EXPECT_EQ(state.get("flow.node", "fallback", "[0].[0]"), 99);
  EXPECT_THAT(state.cell(fallback).contexts(), ElementsAre(Context(), Context{0}, Context{1}));
}

TEST_F(KeyedState, InputsFillTheGraphsOwnVariables) {
  EXPECT_EQ(State(schema, {.inputs = {{"a", "hello"}}}).get("flow", "a"), "hello");
  EXPECT_THAT(thrown<InputError>([&] { State(schema, {.inputs = {{"b", 1}}}); }), HasSubstr("\"flow.b\""));
  EXPECT_THAT(thrown<InputError>([&] { State(schema, {.inputs = {{"a", 1}, {"a", 2}}}); }), HasSubstr("twice"));
}

TEST_F(KeyedState, AWritePushesOneHop) {
  schema.push(a, b, times_ten);
  schema.push(b, c, times_ten);
  State state(schema);
  state.set("flow", "a", 1, "[4]");
  EXPECT_EQ(state.get("flow.node", "b", "[4]"), 10);
  EXPECT_EQ(state.get("flow.node", "b"), std::nullopt);
  EXPECT_EQ(state.get("flow.node", "c", "[4]"), std::nullopt);

  EXPECT_THROW(state.set("flow", "a", "not a number", "[4]"), TypeError);
  EXPECT_EQ(state.get("flow", "a", "[4]"), 1);
}

TEST_F(KeyedState, AReadPullsOneHopOnceAndCaches) {
  int pulls = 0;
  schema.pull(b, a, [&](const Value& value) { return value.as<int>() + ++pulls; });
  schema.pull(c, b);
  State state(schema);
  EXPECT_EQ(state.get("flow.node", "b"), std::nullopt);
  state.set("flow", "a", 10);
  EXPECT_EQ(state.get("flow.node", "c"), std::nullopt);
  EXPECT_EQ(state.get("flow.node", "b"), 11);
  state.set("flow", "a", 20);
  EXPECT_EQ(state.get("flow.node", "b"), 11);
  EXPECT_EQ(pulls, 1);
}

TEST_F(KeyedState, APullWorksFromADefault) {
  schema.pull(b, fallback, times_ten);
  EXPECT_EQ(State(schema).get("flow.node", "b", "[3]"), 990);
}

TEST_F(KeyedState, AccessByIndexFollowsNoRef) {
  schema.push(a, b);
  schema.pull(c, a);
  const State state(schema);
  state.cell(a).set(1);
  EXPECT_EQ(state.cell(a).get(), 1);
  EXPECT_EQ(state.cell(b).status(), SlotStatus::absent);
  EXPECT_EQ(state.cell(c).get(), std::nullopt);
  EXPECT_THROW(state.cell(4), Error);
}

TEST_F(KeyedState, AnUnknownVariableIsAnErrorToSetAndNothingToGet) {
  State state(schema);
  EXPECT_EQ(thrown([&] { state.set("flow.node", "fallbak", 1); }),
            R"(unknown variable "flow.node.fallbak" in "flow"; did you mean "flow.node.fallback"?)");
  EXPECT_EQ(state.get("flow.node", "fallbak"), std::nullopt);
}

TEST_F(KeyedState, NullIsNotAbsent) {
  schema.pull(fallback, a);
  State state(schema);
  const List items{1, nullptr, 3};
  List through;
  for (std::uint64_t i = 0; i < items.size(); ++i) {
    state.set("flow", "a", items[i], {i});
    through.push_back(state.get("flow.node", "fallback", {i}).value_or("nothing"));
  }
  EXPECT_EQ(through, items);
  EXPECT_EQ(state.get("flow.node", "fallback", {3}), 99);
}

TEST_F(KeyedState, TheSchemaRefusesClashesAndIsCopiedByValue) {
  EXPECT_THAT(thrown([&] { schema.add("flow", "a"); }), HasSubstr("\"flow.a\" is declared twice"));
  EXPECT_THROW(schema.pull(a, a), Error);
  EXPECT_THROW(schema.pull(a, 17), Error);
  schema.pull(b, a);
  EXPECT_THROW(schema.push(b, c), Error);

  State state(schema);
  schema.add("flow", "later");
  EXPECT_THROW(state.set("flow", "later", 1), Error);
}

TEST_F(KeyedState, IdsAreKeptOrGeneratedAndUnique) {
  const State given(schema, {.request_id = "r", .session_id = "s", .user_id = "u"});
  EXPECT_EQ(given.request_id() + given.session_id() + given.user_id(), "rsu");
  std::set<std::string> ids;
  for (int i = 0; i < 100; ++i) {
    const State state(schema);
    ids.insert({state.request_id(), state.session_id(), state.user_id(), state.request_id()});
  }
  EXPECT_EQ(ids.size(), 300U);
  EXPECT_THAT(*ids.begin(),
              testing::MatchesRegex("[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"));
}

TEST_F(KeyedState, TagsHaveNoDuplicates) {
  State state(schema, {.tags = {"first"}});
  state.add_tag("cache-hit");
  state.add_tags({"processed", "cache-hit"});
  state.set("flow.node", "$tags", List{"success", "first"});
  EXPECT_THROW(state.set("flow.node", "$tags", List{"lost", 1}), TypeError);
  EXPECT_THAT(state.tags(), ElementsAre("first", "cache-hit", "processed", "success"));

  on_threads(8, [&](int /*thread*/) {
    for (int i = 0; i < 500; ++i) state.add_tag(std::to_string(i));
  });
  EXPECT_EQ(state.tags().size(), 504U);
}

TEST_F(KeyedState, RecordsExecutionsInOrderWithTheirMetadata) {
  State state(schema);
  const Usage usage{.model = "small", .prompt_tokens = 12, .completion_tokens = 3, .cost = 0.25};
  state.record(
      {.node = "flow.first", .context = "[1]", .usage = usage, .inputs = {{"q", "hi"}}, .metadata = {{"k", 1}}});
  state.record({.node = "flow.second", .error = "no luck"});
  const std::vector<Span> spans = state.spans();
  ASSERT_EQ(spans.size(), 2U);
  EXPECT_EQ(spans[0].node + ' ' + spans[0].parent + ' ' + spans[0].context.to_string(), "flow.first flow [1]");
  EXPECT_EQ(spans[0].usage, usage);
  EXPECT_EQ(spans[0].inputs + spans[0].metadata, R"({"q":"hi"}{"k":1})");
  EXPECT_EQ(spans[1].status, SpanStatus::failed);
}

TEST_F(KeyedState, ShowListsEveryVariableAndChangesNothing) {
  schema.pull(c, a);
  State state(schema, {.inputs = {{"a", "hello"}}});
  state.set("flow.node", "b", 2, "[10]");
  state.set("flow.node", "b", 1, "[9]");
  EXPECT_EQ(state.show(), R"(=== State: flow ===
flow.a [main] = "hello"
flow.node.b:
  [[9]] = 1
  [[10]] = 2
flow.node.c (pulls flow.a)
flow.node.fallback (default 99)
)");
}

TEST_F(KeyedState, RacingPullsAgreeOnOneResult) {
  std::atomic<int> pulls = 0;
  schema.pull(b, fallback, [&](const Value& /*source*/) { return ++pulls; });
  const State state(schema);
  std::vector<List> seen(8);
  on_threads(8, [&](int thread) {
    for (std::uint64_t i = 0; i < 2000; ++i)
      seen[static_cast<std::size_t>(thread)].push_back(state.get("flow.node", "b", {i}).value_or(0));
  });
  EXPECT_THAT(seen, testing::Each(seen[0]));
  EXPECT_EQ(state.cell(b).contexts().size(), 2000U);
}

// Every list holds one of these, so the count of those alive is the memory that the slot holds back.
struct Counted {
  explicit Counted(std::atomic<int>& counter) : alive(counter) { ++alive; }
  Counted(const Counted& other) : Counted(other.alive) {}
  Counted& operator=(const Counted&) = delete;
  ~Counted() { --alive; }

  std::atomic<int>& alive;
};

bool is_whole(const Value& value) {
  const bool list = value.kind() == Value::Kind::list;
  const std::string_view text = (list ? value.at(0) : value).as_string();
  return text == std::string(text.size(), text[0]) && text.size() == static_cast<std::size_t>(text[0]) &&
         (!list || value.at(1) == text.size());
}

TEST_F(KeyedState, EightThreadsOverwriteOneSlotWithWholeValuesInFlatMemory) {
  std::atomic<int> alive = 0;
  std::atomic<int> faults = 0;
  {
    State state(schema);
    on_threads(8, [&](int thread) {
      for (int i = 0; i < 20'000; ++i) {
        const int size = 1 + ((i + thread) % 60);
        const Value text = std::string(static_cast<std::size_t>(size), static_cast<char>(size));
        state.set("flow", "a", i % 2 == 0 ? text : List{text, size, Value::of(Counted(alive))});
        if (!is_whole(state.get("flow", "a").value_or("?")) || alive > 500) ++faults;
      }
    });
  }
  EXPECT_EQ(faults, 0);
  EXPECT_EQ(alive, 0);
}

}  // namespace
}  // namespace cellflow
