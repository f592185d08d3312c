// What a caller gives to one run: a context, a callback for events, and a trace level.
#include <atomic>
#include <optional>

#include "support/stores.hpp"

namespace cellflow {
namespace {

AT_THREADS(Events, 1, 8);

// Writes each event as a line.
struct EventLines {
  EventCallback callback() {
    return [this](const NodeEvent& event) {
      const char* const kind =
          std::array{"started", "emitted", "succeeded", "failed"}.at(static_cast<std::size_t>(event.kind));
      const std::lock_guard lock(mutex);
      lines.push_back(event.node + ' ' + event.context.to_string() + " #" + std::to_string(event.attempt) + ' ' + kind +
                      ' ' + (event.error ? event.error->message() : event.value.to_json()));
    };
  }

  std::mutex mutex;
  Texts lines;
};

TEST_P(Events, TellOfEachAttemptInOrder) {
  const auto talk = [](NodeContext& node, Int x) {
    node.emit_value("token");
    return node.attempt() == 1 ? refuse(x) : x;
  };
  const auto list = g.map("each", g.constant(Ints{5}),
                          [&](const Ref<Int>& x) { return g.node("talk", talk, x).blocking().retry({.backoff = 0s}); });
  const auto bad = g.node("bad", talk, g.constant(Int{1})).after(list);
  g.node("skipped", twice, bad);
  const Texts expected{
      "g.each main #1 started null",         "g.each.talk [0] #1 started null", R"(g.each.talk [0] #1 emitted "token")",
      "g.each.talk [0] #1 failed refused 5", "g.each.talk [0] #2 started null", R"(g.each.talk [0] #2 emitted "token")",
      "g.each.talk [0] #2 succeeded 5",      "g.each main #1 succeeded [5]",    "g.bad main #1 started null",
      R"(g.bad main #1 emitted "token")",    "g.bad main #1 failed refused 1"};
  EventLines events;
  EXPECT_FALSE(run({}, {.on_event = events.callback()}).ok());
  EXPECT_EQ(std::exchange(events.lines, {}), expected);
  runtime.submit(g.compile(), {}, {.on_event = events.callback(), .trace_level = TraceLevel::memory}).wait();
  EXPECT_EQ(events.lines, expected);
  EXPECT_EQ(error_of(run()), "g.bad at main: refused 1");
}

TEST_P(Events, ComeForEveryItemOfACheapMap) {
  g.map("each", g.constant(counting(1000)), [&](const Ref<Int>& x) { return g.node("twice", twice, x); });
  std::atomic<int> events = 0;
  EXPECT_TRUE(run({}, {.on_event = [&](const NodeEvent& /*event*/) { ++events; }}).ok());
  EXPECT_EQ(events, 2002);
}

TEST_P(Events, CanCancelTheirRunAndNeverOutliveIt) {
  std::jthread model;
  std::atomic<bool> has_ended = false;
  g.async_node("stream", [&](const Completion<>& done) {
    model = std::jthread([done](const std::stop_token& stop) {
      while (!stop.stop_requested()) done.node_context().emit_value(1);
    });
  });
  std::stop_source stop;
  const auto cancel = [&](const NodeEvent& event) {
    if (event.kind != NodeEvent::Kind::emitted) return;
    stop.request_stop();
    std::this_thread::sleep_for(20ms);
    EXPECT_FALSE(has_ended);
  };
  EXPECT_EQ(run({}, {.stop_token = stop.get_token(), .on_event = cancel}).status(), RunStatus::cancelled);
  has_ended = true;
  std::this_thread::sleep_for(30ms);
}

TEST_P(Events, ACallbackThatThrowsFailsItsOwnRunOnly) {
  bool went_on = false;
  g.node("second", [&] { went_on = true; }).after(g.node("first", [] {}));
  const Result result = run({}, {.on_event = [](const NodeEvent& /*event*/) { refuse(3); }});
  EXPECT_EQ(result.status(), RunStatus::failed);
  EXPECT_EQ(error_of(result), "g at main: refused 3");
  EXPECT_FALSE(went_on);
  EXPECT_TRUE(run().ok());
}

AT_THREADS(CallerDataOfRuns, 1, 8);

TEST_P(CallerDataOfRuns, AreReadByEveryKindOfNodeAndGivenAgainOnAResume) {
  const auto read = [](NodeContext& node) { return *node.caller_data<std::unique_ptr<Int>>(); };
  g.output("before", g.node("before", read).blocking());
  g.output("after", g.node("after", read).after(g.pause<bool>("ask")));
  EXPECT_EQ(run({}, {.request_id = "r", .caller_data = std::make_unique<Int>(1)}).get<Int>("before"), 1);
  EXPECT_THAT(error_of(runtime.resume(g.compile(), "r", {.answers = {{"g.ask", "main", true}}})),
              HasSubstr("this run has none"));
  EXPECT_THAT(error_of(runtime.resume(g.compile(), "r", {.caller_data = 2.5})),
              HasSubstr("this run's has the type double"));
  EXPECT_EQ(runtime.submit_resume(g.compile(), "r", {.caller_data = std::make_unique<Int>(2)}).get().get<Int>("after"),
            2);
}

TEST_P(CallerDataOfRuns, LiveAsLongAsAnAbandonedAttemptAndNoLonger) {
  std::optional<Completion<>> kept;
  g.async_node("keep", [&](const Completion<>& done) { kept = done; }).timeout(1ms);
  auto shared = std::make_shared<Int>(7);
  const std::weak_ptr<Int> watched = shared;
  const Result result = run({}, {.caller_data = std::move(shared)});
  EXPECT_EQ(kept ? *kept->node_context().caller_data<std::shared_ptr<Int>>() : 0, 7);
  kept.reset();
  EXPECT_TRUE(watched.expired());
}

TEST(TraceLevelOfARun, ReplacesTheRuntimesForThatRun) {
  const support::Folder folder;
  Graph g("g");
  g.node("twice", twice, g.constant(Int{4}));
  Runtime runtime({.trace = {.path = folder.path(), .level = TraceLevel::off}});
  EXPECT_TRUE(runtime.run(g.compile()).ok());
  EXPECT_EQ(runtime.run(g.compile(), {}, {.trace_level = TraceLevel::values}).state().spans().at(0).outputs,
            R"({"value":8})");
  runtime.submit(g.compile()).wait();
  runtime.flush();
  EXPECT_EQ(support::Sql(folder.path()).number("SELECT count(*) FROM runs"), 3);
  EXPECT_EQ(support::Sql(folder.path()).number("SELECT count(*) FROM spans"), 1);
  EXPECT_THAT(thrown<TraceError>([&] { Runtime().run(g.compile(), {}, {.trace_level = TraceLevel::spans}).ok(); }),
              HasSubstr("needs a database"));
}

}  // namespace
}  // namespace cellflow
