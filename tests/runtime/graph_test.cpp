// Building graphs, passing values through nodes, and what is refused before anything runs.
#include <atomic>

#include "support/fixture.hpp"

namespace cellflow {
namespace {

AT_THREADS(Nodes, 1, 2, 8);

struct Order {
  std::string customer;
  Int quantity;
};

enum class Colour : std::uint8_t { red, green };

TEST_P(Nodes, TakeAndGiveTheUsersOwnTypes) {
  auto order = g.node("make", [](const std::string& name) { return Order{name, 3}; }, g.input<std::string>("name"));
  auto owned = g.node("own", [](const Order& o) { return std::make_unique<Int>(o.quantity); }, order);
  g.output("quantity", g.node("read", [](const std::unique_ptr<Int>& p) { return *p; }, owned));
  g.output("customer", g.node("field", &Order::customer, order));
  g.output("colour", g.node("paint", [] { return Colour::green; }));
  g.output("hash", g.node("hash", [] { return UINT64_MAX; }));
  const Result result = run({{"name", "acme"}});
  EXPECT_EQ(result.get<Int>("quantity"), 3);
  EXPECT_EQ(result.get<std::string>("customer"), "acme");
  EXPECT_EQ(result.get<Colour>("colour"), Colour::green);
  EXPECT_EQ(result.get<std::uint64_t>("hash"), UINT64_MAX);
}

TEST_P(Nodes, BorrowAStringThatStaysPutHoweverShortItIs) {
  auto views = g.node(
      "views", [](const std::string& text) { return std::vector{std::string_view(text).substr(1)}; },
      g.input<std::string>("text"));
  g.output("first", g.node("first", [](const std::vector<std::string_view>& all) { return all[0]; }, views));
  EXPECT_EQ(run({{"text", "abc"}}).get<std::string>("first"), "bc");
}

TEST_P(Nodes, HaveSeveralOutputs) {
  auto [whole, rest] = g.node(
      "split", [](Int a, Int b) { return std::tuple{a / b, std::to_string(a % b)}; }, g.constant(Int{17}),
      g.constant(5));
  g.output("whole", whole.named("whole"));
  g.output("rest", rest);
  const Result result = run();
  EXPECT_EQ(result.get<Int>("whole"), 3);
  EXPECT_EQ(result.get<std::string>("rest"), "2");
  EXPECT_EQ(result.state().get("g.split", "whole"), 3);
  EXPECT_EQ(result.state().get("g.split", "value1"), "2");
}

TEST_P(Nodes, FollowOrderOnlyEdgesInEitherDirectionOfDeclaration) {
  std::string order;
  const Node last = g.node("last", [&] { order += 'c'; });
  const Node first = g.node("first", [&] { order += 'a'; });
  last.after(g.subgraph("group", [&] { g.node("middle", [&] { order += 'b'; }).after(first); }));
  EXPECT_TRUE(run().ok());
  EXPECT_EQ(order, "abc");
}

TEST_P(Nodes, ASubgraphNamesAndReusesAPiece) {
  const auto piece = [&](const Ref<Int>& x) { return g.node("twice", twice, g.node("plus", plus_one, x)); };
  auto once = g.subgraph("first", [&] { return piece(g.constant(Int{1})); });
  g.output("all", g.gather("all", std::vector{once, g.subgraph("second", [&] { return piece(once); })}));
  const Result result = run();
  EXPECT_EQ(result.get<Ints>("all"), (Ints{4, 10}));
  EXPECT_EQ(result.state().get("g.second.plus", "value"), 5);
}

TEST_P(Nodes, AFailureSkipsWhatDependsOnItAndNothingElse) {
  std::atomic<int> dependents_run = 0;
  auto bad = g.node("bad", refuse, g.constant(Int{7}));
  g.output("after", g.node("after", [&](Int /*unused*/) { return ++dependents_run; }, bad));
  g.node("ordered", [&] { ++dependents_run; }).after(bad);
  g.output("other", g.node("other", [] { return 1; }));
  const Result result = run();
  EXPECT_EQ(result.status(), RunStatus::failed);
  EXPECT_EQ(error_of(result), "g.bad at main: refused 7");
  EXPECT_THROW(std::rethrow_exception(result.error()->cause()), std::runtime_error);
  EXPECT_EQ(thrown<Failure>([&] { result.get<int>("after"); }), "g.bad at main: refused 7");
  EXPECT_EQ(result.get<int>("other"), 1);
  EXPECT_EQ(result.state().cell("g.after", "value").status(), SlotStatus::skipped);
  EXPECT_EQ(dependents_run, 0);
}

TEST_P(Nodes, TheFirstFailureInDeclarationOrderIsTheRunsEvenIfItFeedsNoOutput) {
  const Node declared_first = g.node("first", [] { throw 42; });
  declared_first.after(g.node("slow", [] { keep_busy(2ms); }));
  g.node("second", refuse, g.constant(Int{2}));
  g.output("fine", g.constant(1));
  EXPECT_EQ(error_of(run()), "g.first at main: an exception of type int");
}

TEST(Inputs, ConvertWhenNothingIsLost) {
  Graph g("g");
  g.output("n", g.input<Int>("n"));
  g.output("x", g.input<double>("x"));
  g.output("text", g.input<std::string>("text"));
  g.output("list", g.input<Ints>("list"));
  g.output("any", g.input<Value>("any", 99));
  g.output("optional", g.input<std::optional<Int>>("optional", 99));
  Runtime runtime;
  const Inputs needed{{"n", 1}, {"x", 2}, {"text", "three"}, {"list", std::vector{4, 5}}};
  const Result defaults = runtime.run(g.compile(), needed);
  EXPECT_EQ(defaults.get<double>("x"), 2.0);
  EXPECT_EQ(defaults.get<std::string>("text"), "three");
  EXPECT_EQ(defaults.get<Ints>("list"), (Ints{4, 5}));
  EXPECT_EQ(defaults.get<std::vector<double>>("list"), (std::vector{4.0, 5.0}));
  EXPECT_EQ(defaults.get<int>("any"), 99);
  EXPECT_EQ(thrown<TypeError>([&] { defaults.get<bool>("n"); }), R"(output "n": expected bool, got the integer 1)");
  EXPECT_EQ(thrown([&] { defaults.get<Int>("lists"); }), R"(g: unknown output "lists"; did you mean "list"?)");

  Inputs with_nulls = needed;
  with_nulls.insert(with_nulls.end(), {{"any", nullptr}, {"optional", std::nullopt}});
  const Result nulls = runtime.run(g.compile(), with_nulls);
  EXPECT_EQ(nulls.get<Value>("any"), Value());
  EXPECT_EQ(nulls.get<std::optional<Int>>("optional"), std::nullopt);
}

TEST(Inputs, ALargeOneIsMovedOrSharedIn) {
  Graph g("g");
  g.output("data", g.node("data", [](const Ints& xs) { return xs.data(); }, g.input<Ints>("xs")));
  Runtime runtime;
  const auto shared = std::make_shared<const Ints>(counting(100));
  EXPECT_EQ(runtime.run(g.compile(), {{"xs", shared}}).get<const Int*>("data"), shared->data());
  Ints owned = counting(100);
  const Int* data = owned.data();
  EXPECT_EQ(runtime.run(g.compile(), {{"xs", std::move(owned)}}).get<const Int*>("data"), data);
}

TEST(Inputs, BadOnesAreRefusedByNameBeforeAnyNodeRuns) {
  Graph g("g");
  bool ran = false;
  g.node("node", [&] { ran = true; });
  g.input<bool>("flag");
  Runtime runtime;
  const auto refusal = [&](const Inputs& inputs) {
    return thrown<InputError>([&] { static_cast<void>(runtime.run(g.compile(), inputs)); });
  };
  EXPECT_EQ(refusal({}), R"(g: input "flag" is missing)");
  EXPECT_EQ(refusal({{"flga", true}}), R"(g: unknown input "flga"; did you mean "flag"?)");
  EXPECT_EQ(refusal({{"flag", "yes"}}), R"(g: input "flag": expected bool, got the string "yes")");
  EXPECT_EQ(refusal({{"flag", true}, {"flag", true}}), R"(g: input "flag" is given twice)");
  EXPECT_FALSE(ran);
}

TEST(Graph, RefusesACycleWithItsPath) {
  Graph g("g");
  auto a = g.node("a", [] { return Int{1}; });
  auto c = g.node("c", plus_one, g.node("b", plus_one, a));
  g.node("downstream", plus_one, c);
  const Plan before = g.compile();
  a.after(c);
  EXPECT_THAT(thrown<GraphError>([&] { g.compile(); }), HasSubstr("cycle: g.a -> g.b -> g.c -> g.a"));
  EXPECT_TRUE(Runtime().run(before).ok());
}

TEST(Graph, RefusesDuplicateAndMalformedNames) {
  Graph g("g");
  auto x = g.input<Int>("x");
  g.node("a", plus_one, x);
  g.output("out", x);
  EXPECT_THAT(thrown<GraphError>([&] { g.node("a", twice, x); }), HasSubstr("g.a: the name is used twice"));
  EXPECT_THAT(thrown<GraphError>([&] { g.input<Int>("x"); }), HasSubstr("the input \"x\" is declared twice"));
  EXPECT_THAT(thrown<GraphError>([&] { g.output("out", x); }), HasSubstr("\"out\" is declared twice"));
  for (const char* bad : {"", "a.b", "$tags", "line\n"}) EXPECT_THROW(g.node(bad, twice, x), GraphError);

  auto [first, second] = g.node("pair", [] { return std::tuple{1, 2}; });
  first.named("same");
  second.named("same");
  EXPECT_THAT(thrown<GraphError>([&] { g.compile(); }), HasSubstr("g.pair: two of its variables are named \"same\""));
}

TEST(Graph, RefusesARefOutsideItsBodyOrGraph) {
  Graph g("g");
  Ref<Int> item;
  Ref<Int> inner;
  EXPECT_THAT(thrown<GraphError>([&] { g.output("early", item); }), HasSubstr("empty"));
  g.map("each", g.input<Ints>("xs"), [&](const Ref<Int>& x) {
    item = x;
    inner = g.node("inner", twice, x);
    EXPECT_THAT(thrown<GraphError>([&] { g.input<Int>("late"); }), HasSubstr("inside a body"));
    EXPECT_THAT(thrown<GraphError>([&] { g.compile(); }), HasSubstr("inside a body"));
  });
  EXPECT_THAT(thrown<GraphError>([&] { g.output("out", item); }),
              HasSubstr("the item of g.each outside the body of g.each"));
  EXPECT_THAT(thrown<GraphError>([&] { g.node("first", [] {}).after(inner); }), HasSubstr("order it after g.each"));
  EXPECT_THAT(thrown<GraphError>([&] { g.node("later", twice, inner); }),
              HasSubstr("g.later uses g.each.inner outside"));
  EXPECT_THAT(thrown<GraphError>([&] { g.compile(); }), HasSubstr("g.later: its declaration failed"));

  Graph other("other");
  EXPECT_THAT(thrown<GraphError>([&] { other.node("thief", twice, inner); }),
              HasSubstr("other.thief uses g.each.inner, which belongs to another graph"));
}

TEST(Graph, APlanAndAResultOutliveWhatMadeThem) {
  const auto make = [] {
    Graph g("g");
    g.output("text", g.constant(std::string(100, 'x')));
    return Runtime().run(g.compile());
  };
  const Result result = make();
  EXPECT_EQ(result.get<std::string>("text").size(), 100U);
  EXPECT_EQ(result.state().get("g", "text"), std::string(100, 'x'));
}

}  // namespace
}  // namespace cellflow
