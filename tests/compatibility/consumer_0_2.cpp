// A user's program that uses all that release 0.2 added to the public API. Every later release must build and pass it
// as it is.
#include <atomic>
#include <cellflow/cellflow.hpp>
#include <cellflow/workflow.hpp>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <fstream>
#include <functional>
#include <future>
#include <iostream>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <source_location>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace {

using namespace cellflow;
using namespace std::chrono_literals;
using Int = std::int64_t;
using Ints = std::vector<Int>;

static_assert(CELLFLOW_VERSION_MAJOR > 0 || CELLFLOW_VERSION_MINOR >= 2);
static_assert(std::is_same_v<ItemResult<Int>, std::variant<Int, std::exception_ptr>>);

void expect(bool holds, std::source_location where = std::source_location::current()) {
  if (!holds) throw std::logic_error("line " + std::to_string(where.line()) + " does not hold");
}

Int doubled(Int value) { return 2 * value; }
bool is_odd(Int value) { return value % 2 != 0; }

void lists_and_stages() {
  Graph g("lists");
  const auto odd = g.filter(
      "odd", g.input<Ints>("xs"), [&](const Ref<Int>& x) { return g.node("test", is_odd, x); },
      MapOptions{.concurrency = 2});
  const auto pairs = g.flat_map(
      "pairs", zip(odd, odd),
      [&](const Ref<Int>& x, const Ref<Int>& y) {
        return g.node("pair", [](Int a, Int b) { return Ints{a, b}; }, x, y);
      },
      MapOptions());
  Ints seen;
  g.output("before", g.map("each", pairs, [&](const Ref<Int>& x) {
    g.in_order("note", [&] { g.node("add", [&](Int value) { seen.push_back(value); }, x); });
    return g.in_order("sum", carry(Int{0}),
                      [&](const Ref<Int>& sum) { return carry(g.node("add", std::plus(), sum, x)).yield(sum); });
  }));
  const Plan plan = g.compile();
  expect(Runtime().run(plan, {{"xs", Ints{1, 2, 3}}}).get<Ints>("before") == Ints{0, 1, 2, 5});
  expect(seen == Ints{1, 1, 3, 3});
  expect(plan.to_dot().find("digraph") != std::string::npos && plan.to_mermaid().find("-->") != std::string::npos);
}

Plan factorial() {
  Graph g("factorial");
  const auto n = g.input<Int>("n");
  const auto recurse = [&] {
    const auto smaller = g.node("less", [](Int value) { return value - 1; }, n);
    return g.node("times", std::multiplies(), n, g.call<Int>("rest", itself(10), {{"n", smaller}}, {"product"}));
  };
  const auto is_large = g.node("large", [](Int value) { return value > 1; }, n);
  g.output("product", g.branch("either", when(is_large, recurse), otherwise([] { return Int{1}; })));
  g.output("twice", g.node("twice", doubled, n));
  return g.compile();
}

void calls_races_and_takes() {
  Graph g("outer");
  const auto [product, twice] = g.call<Int, Int>("both", factorial(), {{"n", g.input<Int>("n")}}, {"product", "twice"});
  const Ref<Int> sum = g.node("sum", std::plus(), product, twice);
  g.output("first", g.race(
                        "race", [&] { return g.node("soon", doubled, sum); },
                        delayed(1h, [&] { return g.node("late", std::negate(), sum); })));
  const auto owned = g.node("own", [] { return std::make_unique<Int>(7); });
  const auto passed = g.node("pass", [](std::unique_ptr<Int> pointer) { return pointer; }, owned.take());
  const auto read = [](const Completion<Int>& done, std::unique_ptr<Int> pointer) { done(*pointer); };
  g.output("taken", g.async_node<Int>("read", read, passed.take()));
  const Plan plan = g.compile();
  Runtime runtime;
  const Result result = runtime.run(plan, {{"n", 4}});
  expect(result.get<Int>("first") == 64 && result.get<Int>("taken") == 7);
  expect(!runtime.run(plan, {{"n", 20}}).ok());
}

void limits_and_batches() {
  const RateLimit limit(RateLimitOptions{.requests = {Rate{.count = 1000, .per = 1s}}, .tokens = {{1000, 1min}}});
  RateLimit copy = limit;
  copy = limit;
  copy.back_off_for(1ms);
  const auto halve = [](NodeContext& /*node*/, const Ints& values) {
    std::vector<ItemResult<Int>> halves;
    for (const Int value : values) {
      if (is_odd(value)) {
        halves.emplace_back(std::make_exception_ptr(std::domain_error("odd")));
      } else {
        halves.emplace_back(value / 2);
      }
    }
    return halves;
  };
  Graph g("limited");
  const Node first = g.node("first", [] {}).rate_limit(limit);
  g.output("halves", g.map("each", g.constant(Ints{2, 3, 4}), [&](const Ref<Int>& x) {
    const BatchNodeOptions options{.size = 2, .wait = 1ms, .concurrency = 1};
    return g.batch_node("halve", halve, x, options).rate_limit(limit).after(first).fallback(Int{-1});
  }));
  expect(Runtime().run(g.compile()).get<Ints>("halves") == Ints{1, -1, 2});
}

void events_and_caller_data() {
  Graph g("chat");
  const auto talk = g.node("talk", [](NodeContext& node) {
    node.emit_value(node.caller_data<std::string>());
    return Int{1};
  });
  g.node("fail", [](Int /*n*/) { throw std::runtime_error("no"); }, g.pause<Int>("ask", talk));
  std::mutex mutex;
  std::multimap<NodeEvent::Kind, NodeEvent> events;
  const EventCallback note = [&](const NodeEvent& event) {
    const std::lock_guard lock(mutex);
    events.emplace(event.kind, event);
  };
  const CallerData name = std::string("Ada");
  expect(name.has_value() && name.get<std::string>() == "Ada" && !CallerData().has_value());
  Runtime runtime({.trace = {.path = "chat.db", .level = TraceLevel::off}});
  const Plan plan = g.compile();
  const RunOptions options{.request_id = "r", .caller_data = name, .on_event = note, .trace_level = TraceLevel::totals};
  expect(runtime.run(plan, {}, options).status() == RunStatus::paused);
  const ResumeOptions answer{
      .answers = {{"chat.ask", "main", 2}}, .caller_data = name, .on_event = note, .trace_level = TraceLevel::off};
  expect(!runtime.resume(plan, "r", answer).ok());

  const auto first = [&](NodeEvent::Kind kind) {
    expect(events.contains(kind));
    return events.lower_bound(kind)->second;
  };
  const NodeEvent started = first(NodeEvent::Kind::started);
  expect(started.node == "chat.talk" && started.context == Context() && started.attempt == 1);
  expect(first(NodeEvent::Kind::emitted).value == "Ada" && first(NodeEvent::Kind::succeeded).value == 1);
  expect(first(NodeEvent::Kind::paused).node == "chat.ask" && first(NodeEvent::Kind::failed).error.has_value());
  runtime.flush();
  const NodeStats totals = TraceReader("chat.db").stats(1).nodes.at(0);
  expect(totals.spans == 1 && totals.cache_hits == 0);
  expect(Context("iter_0").name() == "iter_0");
}

Plan napping(const MemoryManager& manager, bool has_more) {
  Graph g("nap");
  g.set_version(has_more ? "2" : "1");
  g.use_memory(manager);
  const Node slept = g.sleep("long", g.input<double>("seconds")).after(g.sleep("short", 0s));
  g.update("add", g.node("one", [] { return Int{1}; }).after(slept));
  if (has_more) g.node("more", [] {});
  return g.compile();
}

void timers_and_recovery() {
  MemorySchema schema;
  const Field<Int> count = schema.add<Int>("workflow.count");
  MemoryManager manager(schema);
  manager.add_handler("add", {"workflow"}, [&](const Memory& m, Int n) { return m.with(count, m.get(count) + n); });
  const Plan plan = napping(manager, false);
  expect(plan.version() == "1");
  {
    Runtime runtime({.trace = {.path = "naps.db"}});
    const RunHandle run = runtime.submit(plan, {{"seconds", 86'400.0}}, {.request_id = "a", .session_id = "s"});
    run.wait_until_saved();
    expect(run.request_id() == "a" && run.get().wakes_at() > Time::clock::now());
    const RunOptions queueing{.request_id = "b", .session_id = "s", .queue_if_session_held = true};
    expect(runtime.run(plan, {{"seconds", 0.0}}, queueing).status() == RunStatus::paused);
  }

  std::atomic<int> resumes = 0;
  std::promise<std::string> ended;
  const RecoveryOptions recovery{
      .max_crashes = 3,
      .allow_additions = false,
      .before_resume = [&](const std::string& /*request_id*/, ResumeOptions& /*options*/) { ++resumes; },
      .on_done =
          [&](const RunHandle& run) {
            if (run.get().ok()) ended.set_value(run.request_id());
          }};
  Runtime runtime({.trace = {.path = "naps.db"}, .recovery = recovery});
  const RecoveryReport report = runtime.recover({});
  const RecoveryReport::MissingPlan missing{.workflow = "nap", .version = "1"};
  expect(report.runs.empty() && report.missing_plans == std::vector{missing});
  runtime.recover({plan});
  const SavedRunFilter filter{
      .workflow = "nap", .version = "1", .session_id = "s", .status = RunStatus::queued, .after = "a", .limit = 5};
  expect(runtime.saved_runs(filter).at(0).request_id == "b");
  expect(runtime.resume(napping(manager, true), "a", {.allow_additions = true}).status() == RunStatus::paused);
  const SavedRun sleeping = runtime.saved_run("a").value_or(SavedRun());
  expect(sleeping.version == "2" && sleeping.wakes_at.has_value());
  expect(runtime.cancel("a") && !runtime.cancel("a"));
  std::future<std::string> next = ended.get_future();
  expect(next.wait_for(1min) == std::future_status::ready && next.get() == "b" && resumes > 0);
  expect(runtime.session("s", manager).memory().get(count) == 1);

  Graph g("asking");
  g.pause<bool>("approval").timeout(24h).fallback([] { return false; });
  expect(runtime.run(g.compile()).pauses().at(0).expires_at > Time::clock::now());
}

void workflow_sessions() {
  std::ofstream("w.yaml") << R"(
inputs: {who: string, n: int}
session: who
memory: {workflow.sum: {default: 0}}
nodes:
  first: {call: numbers, with: {n: n}, batch: {size: 2, wait: 1ms}}
  second: {call: named, with: {n: first}, batch: 1}
  add: {update: {workflow.sum: memory.workflow.sum + second}}
)";
  const auto numbers = [](const List& items) {
    List answers;
    for (const Value& item : items) answers.push_back(item.at("n"));
    return answers;
  };
  WorkflowOptions options;
  options.functions.add("numbers", numbers);
  options.functions.add_blocking("named", [&](NodeContext& /*node*/, const List& items) { return numbers(items); });
  const Workflow workflow = Workflow::load("w.yaml", options);
  const Map record{{"who", "ada"}, {"n", 3}};
  Runtime runtime;
  const RunOptions in_session{.session_id = workflow.session_id(record)};
  expect(runtime.run(workflow.plan(), workflow.inputs(record).value_or(Inputs()), in_session).ok());
  const std::optional<MemoryManager>& manager = workflow.memory_manager();
  expect(manager && runtime.session("ada", *manager).memory().at("workflow.sum") == 3);
}

}  // namespace

int main() {
  std::string folder = std::filesystem::temp_directory_path() / "cellflow-consumer-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return 1;
  std::filesystem::current_path(folder);
  int status = 0;
  try {
    lists_and_stages();
    calls_races_and_takes();
    limits_and_batches();
    events_and_caller_data();
    timers_and_recovery();
    workflow_sessions();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    status = 1;
  }
  std::filesystem::remove_all(folder);
  return status;
}
