// Runs the manual's fragments of C++, each after what it takes for granted.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "support/stores.hpp"

struct Point {
  double x;
  double y;
};

#include "state_1.inc"

namespace cellflow {
namespace {

struct Order {
  double price;
};

// In a folder of its own, since the fragments name their files.
class Manual : public testing::Test {
 protected:
  Manual() { std::filesystem::current_path(folder.path("")); }

  template <class T>
  T value_of(const Ref<T>& ref, const Inputs& inputs = {}) {
    const std::string name = "output" + std::to_string(++outputs);
    g.output(name, ref);
    return Runtime().run(g.compile(), inputs).template get<T>(name);
  }

  support::Folder folder;
  Graph g{"g"};
  int outputs = 0;
};

TEST_F(Manual, ANodeAndItsRun) {
  const Plan plan = [] {
#include "graphs_1.inc"
    return g.compile();
  }();
  const Order order{50};
#include "graphs_6.inc"
  EXPECT_EQ(tax, 5);
}

TEST_F(Manual, Loops) {
  const auto xs = g.constant(Ints{1, 2, 3});
  const auto ys = g.constant(Ints{10, 20, 30});
#include "graphs_2.inc"
#include "graphs_3.inc"
#include "graphs_4.inc"
  EXPECT_THAT(value_of(sums), ElementsAre(11, 22, 33));
  EXPECT_EQ(value_of(total), 66);
  EXPECT_THAT(value_of(totals), ElementsAre(1, 3, 6));
  EXPECT_THAT((Ints{value_of(last), value_of(a), value_of(b)}), ElementsAre(6, 13, 21));
}

TEST_F(Manual, ABranch) {
  const auto order = g.constant(Order{5});
  const auto is_large = g.constant(false);
  const auto review = [](const Order& /*order*/) { return std::string("review"); };
  const auto is_new = [](const Order& /*order*/) { return true; };
#include "graphs_5.inc"
  EXPECT_EQ(value_of(route), "hold");
}

TEST_F(Manual, ACallAndItsPicture) {
  Graph child("pricing");
  const auto price = child.node("price", [](const Order& order) { return order.price; }, child.input<Order>("order"));
  child.output("net", price);
  child.output("tax", child.node("vat", [](double net) { return net / 5; }, price));
  const Plan pricing = child.compile();
  const auto order = g.constant(Order{50});
#include "larger-graphs_1.inc"
  EXPECT_EQ(value_of(net) + value_of(tax), 60);
  const Plan plan = g.compile();
  testing::internal::CaptureStdout();
#include "larger-graphs_7.inc"
  EXPECT_THAT(testing::internal::GetCapturedStdout(), HasSubstr("price<br>plan"));
  EXPECT_GT(std::filesystem::file_size("plan.dot"), 0U);
}

TEST_F(Manual, ARecursion) {
#include "larger-graphs_2.inc"
  EXPECT_EQ(Runtime().run(g.compile(), {{"n", 10}}).get<Int>("fibonacci"), 55);
}

TEST_F(Manual, TakesFiltersStagesAndRaces) {
  const auto numbers = g.node("numbers", [] { return Ints{3, 2, 1}; });
  const auto lines = g.constant(Texts{"ab", "cde", "f"});
  const auto url = g.constant("url");
  const auto get_near = [](const std::string& /*url*/) { return refuse(1); };
  const auto get_far = [](const std::string& /*url*/) { return Int{2}; };
#include "larger-graphs_3.inc"
#include "larger-graphs_4.inc"
#include "larger-graphs_5.inc"
#include "larger-graphs_6.inc"
  sorted.after(odd);
  EXPECT_THAT(value_of(sorted), ElementsAre(1, 2, 3));
  EXPECT_THAT(value_of(twice), ElementsAre(3, 3, 1, 1));
  EXPECT_THAT(value_of(offsets), ElementsAre(0, 2, 5));
  EXPECT_EQ(value_of(page), 2);
}

TEST_F(Manual, AnObjectForTheRun) {
  struct Customer {
    std::string name;
  };
  Runtime runtime;
#include "embedding_3.inc"
  EXPECT_EQ(result.get<std::string>("greeting"), "Hello, Ada");
}

TEST_F(Manual, Events) {
  Runtime runtime;
  std::string sent;
  const auto send = [&](std::string_view token) { sent += token; };
#include "embedding_4.inc"
  EXPECT_TRUE(result.ok());
  EXPECT_EQ(sent, "Hello");
}

TEST_F(Manual, Resuming) {
  int calls = 0;
  g.node("flaky", [&](Int x) { return ++calls == 1 ? refuse(x) : x; }, g.input<Int>("x"));
  const Plan plan = g.compile();
  const Inputs inputs{{"x", 1}};
#include "checkpoints_1.inc"
  EXPECT_TRUE(!first.ok() && second.ok());
}

TEST_F(Manual, Pausing) {
  const auto ask = [](Graph& g, const Ref<Int>& order) {
#include "checkpoints_2.inc"
    return approved;
  };
  Graph orders("orders");
  orders.map("each", orders.input<Ints>("orders"), [&](const Ref<Int>& order) { return ask(orders, order); });
  const Plan plan = orders.compile();
  const Inputs inputs{{"orders", Ints{7, 8}}};
  Runtime runtime;
#include "checkpoints_3.inc"
  EXPECT_EQ(paused.pauses().size(), 2U);
  EXPECT_EQ(resumed.pauses().size(), 1U);
}

TEST_F(Manual, RecoveryAndTimers) {
  Graph orders("orders");
  const auto declare = [](Graph& g) {
    const auto order = g.input<Int>("order");
    const auto sent = g.node("send", twice, order);
    const auto remind = plus_one;
#include "recovery_2.inc"
    g.output("approved", approved);
  };
  declare(orders);
  const Plan plan = orders.compile();
  const Inputs inputs{{"order", 17}};
#include "recovery_1.inc"
  const Result result = run.get();
  EXPECT_EQ(result.wakes_at(), result.pauses().at(0).expires_at);
#include "recovery_3.inc"
  EXPECT_EQ(filter.after, "order-17");
  EXPECT_TRUE(runtime.saved_runs(filter).empty());
}

TEST_F(Manual, Submitting) {
  const std::string query = "hello";
  g.output("echo", g.input<std::string>("query"));
  const Plan plan = g.compile();
  static std::string replied;
  static const auto reply = [](const Result& result) {
    replied = result.ok() ? result.get<std::string>("echo") : error_of(result);
  };
#include "embedding_2.inc"
// The page has them the other way round.
#include "embedding_1.inc"
  runtime.shutdown(1min);
  EXPECT_THAT(replied, testing::AnyOf("hello", HasSubstr("deadline")));
}

TEST_F(Manual, TracingAndReading) {
  g.node("bad", refuse, g.constant(Int{1}));
#include "tracing_1.inc"
  EXPECT_FALSE(runtime.run(g.compile()).ok());
  runtime.flush();
  testing::internal::CaptureStdout();
#include "inspecting_1.inc"
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "g.bad at main: refused 1\n");
}

TEST_F(Manual, Memory) {
#include "memory_1.inc"
#include "memory_2.inc"
#include "memory_3.inc"
  EXPECT_EQ(next.memory.get(level), "high");
  EXPECT_EQ(manager.update(next.memory, "assess", "low").firings.size(), 1U);
  const auto text = g.constant("mid");
  const auto assess = [](const Memory& /*memory*/, const std::string& said) { return said; };
#include "memory_4.inc"
  EXPECT_THAT(Runtime().run(g.compile()).memory().get(events), ElementsAre("assessed"));
}

TEST_F(Manual, Sessions) {
  Ledger ledger;
  MemoryManager& manager = ledger.manager;
  manager.add_handler("complete_step", {"episodic"},
                      [&](const Memory& m, Int step) { return m.with_item(ledger.log, step); });
  const Plan plan = ledger.adding_plan();
  const Inputs inputs{{"n", 5}};
#include "sessions_2.inc"
// The page has them the other way round.
#include "sessions_1.inc"
  EXPECT_EQ(now.get(ledger.count), 5);
  EXPECT_THAT(now.get(ledger.log), ElementsAre(2));
}

TEST_F(Manual, AStateByItself) {
  EXPECT_EQ(Value::of(Point{1, 2}).plain().as<Point>().y, 2);
#include "state_2.inc"
  EXPECT_EQ(state.get("chat.answer", "prompt"), "Q: hello");
  EXPECT_EQ(state.get("chat.answer", "prompt", "[0]"), "hi");
  {
#include "tracing_2.inc"
  }
  EXPECT_THAT(support::Sql(folder.path()).rows("SELECT model, prompt_tokens FROM spans"), ElementsAre("small|12"));
}

TEST_F(Manual, Waiting) {
  struct Response {
    bool ok;
    std::string body;
    std::string error;
  };
  const struct {
    static void get(const std::string& url, const std::function<void(Response)>& then) {
      then({true, "from " + url, ""});
    }
  } client;
  const auto url = g.constant("here");
  const auto item = g.constant(Int{1});
  const auto sql = g.constant(Int{21});
  const auto run_query = twice;
  const auto fetch_quote = [](Int x) { return static_cast<double>(refuse(x)); };
#include "waiting_1.inc"
#include "waiting_2.inc"
  EXPECT_EQ(value_of(rows), 42);
  EXPECT_EQ(value_of(page), "from here");
#include "waiting_3.inc"
  EXPECT_EQ(value_of(price), 0);
}

TEST_F(Manual, Resources) {
  const auto sql = g.constant(Int{21});
  const auto run_query = twice;
#include "waiting_4.inc"
  g.output("rows", rows);
  EXPECT_EQ(runtime.run(g.compile()).get<Int>("rows"), 42);
}

TEST_F(Manual, RateLimitsAndBatchNodes) {
  const auto text = g.constant("four");
  const auto embed_all = [](const std::vector<std::string>& texts) { return Ints(texts.size(), 4); };
#include "waiting_5.inc"
  EXPECT_EQ(value_of(vector), 4);
}

TEST_F(Manual, Streams) {
  std::istringstream file("a\nbcd\n");
  const auto next_line = [](std::istream& in) {
    std::string line;
    return std::getline(in, line) ? std::optional(line) : std::nullopt;
  };
  const auto measure = [](const std::string& line) { return line.size(); };
  Runtime runtime;
  testing::internal::CaptureStdout();
#include "waiting_6.inc"
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "1\n3\n");
  EXPECT_TRUE(result.ok());
}

}  // namespace
}  // namespace cellflow
