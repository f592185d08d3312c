// A user's program that uses the whole public API of the first release. Every later release must build and pass it as
// it is; what is new gets a program of its own.
#include <cellflow/cellflow.hpp>
#include <cellflow/workflow.hpp>
#include <filesystem>
#include <fstream>
#include <future>
#include <iostream>
#include <source_location>
#include <sstream>

struct Point {
  int x;
  int y;
};

template <>
struct cellflow::Codec<Point> {
  static Value encode(const Point& p) { return List{p.x, p.y}; }
  static Point decode(const Value& v) { return {v.at(0).as<int>(), v.at(1).as<int>()}; }
};

extern "C" void cellflow_register(cellflow::Functions& functions) {
  functions.add("twice", [](const cellflow::Map& with) { return with.at("n").as<int>() * 2; });
  functions.add_blocking("where",
                         [](cellflow::NodeContext& node, const cellflow::Map& /*with*/) { return node.node(); });
}

namespace {

using namespace cellflow;
using namespace std::chrono_literals;
using Int = std::int64_t;
using Ints = std::vector<Int>;
using Texts = std::vector<std::string>;

static_assert(CELLFLOW_VERSION_MAJOR + CELLFLOW_VERSION_MINOR + CELLFLOW_VERSION_PATCH >= 1 &&
              sizeof CELLFLOW_VERSION > 5);
static_assert(std::is_same_v<Ref<int>::value_type, Outcome<int>::value_type> &&
              std::is_same_v<Collected<int>::value_type, Outcome<int>>);
static_assert(Duration(1.5s).nanoseconds() == 1500ms && Duration(-1s).is_negative());
static_assert(std::is_base_of_v<CheckpointError, SessionHeld> && std::is_base_of_v<MemoryError, RuleViolation>);

void check(bool holds, std::source_location where = std::source_location::current()) {
  if (!holds) throw std::logic_error("line " + std::to_string(where.line()) + " does not hold");
}

template <std::derived_from<Error> Expected>
bool throws(const std::function<void()>& action) {
  try {
    action();
  } catch (const Expected&) {
    return true;
  }
  return false;
}

Int twice(Int value) { return 2 * value; }
Int sixth(Int value) { return value != 0 ? 6 / value : throw std::domain_error("zero"); }

void values() {
  Map map{{"list", List{nullptr, true, 1, 1.5, "text", std::string("a"), std::string_view("b")}}};
  map.set("point", Value::of(Point{1, 2}));
  const Value value = map;
  const Map::Entry& first = *map.begin();
  check(map.size() == 2 && !map.empty() && map.find("none") == nullptr && first.first == "list" &&
        map.end() != map.begin());
  check(value.as_map() == map && value.at("list").at(0).is_null() && map.at("list").as_list()[4].as_string() == "text");
  check(value.at("point").get_if<Point>()->y == 2 && value.plain().at("point").as<Point>().x == 1);
  using Kind = Value::Kind;
  const List kinds{{}, true, 1, 1.5, "", List(), Map(), Value::share(std::make_shared<Point>())};
  check(std::ranges::equal(kinds,
                           std::array{Kind::null, Kind::boolean, Kind::integer, Kind::real, Kind::string, Kind::list,
                                      Kind::map, Kind::object},
                           {}, &Value::kind));
  check(Value::of(std::tuple{std::optional(1), std::pair(2, 3), std::array{4}, std::map<std::string, int>{{"k", 5}}})
            .to_json() == R"([1,[2,3],[4],{"k":5}])");
  check(throws<TypeError>([&] { value.as<int>(); }));

  const Context context{2, 1};
  check(context == Context("[2].[1]") && Context(std::vector<std::uint64_t>{2}) < context && Context().is_main() &&
        context.path()[1] == 1);
  std::ostringstream text;
  text << context << Value(1);
  check(text.str() == context.to_string() + "1");
}

void state() {
  Schema schema("chat");
  const std::size_t query = schema.add("chat", "query");
  const Schema::Transform shout = [](const Value& v) { return v.as<std::string>() + '!'; };
  schema.pull(schema.add("chat.answer", "prompt", "none"), query, shout);
  schema.push(query, schema.add("chat", "copy"));
  check(schema.name() == "chat" && schema.size() == 3 && schema.find("chat", "copy") == 2 &&
        schema.node(1) == "chat.answer" && schema.variable(1) == "prompt");

  const Input input("query", "hi");
  State state(
      schema,
      StateOptions{
          .inputs = {{input.name, input.value}}, .request_id = "r", .session_id = "s", .user_id = "u", .tags = {"a"}});
  state.set("chat", "query", "ho", "[0]");
  check(state.get("chat.answer", "prompt") == "hi!" && state.get("chat", "copy", "[0]") == "ho");
  const Cell cell = state.cell(query);
  cell.set("hu", Context{1});
  check(cell.get(Context{1}) == "hu" && cell.contexts().size() == 3 &&
        state.cell("chat", "copy").status() == SlotStatus::absent);
  state.add_tag("b");
  state.add_tags({"c"});
  check(state.request_id() + state.session_id() + state.user_id() == "rsu" && state.tags() == Texts{"a", "b", "c"});
  check(state.schema().size() == 3 && state.show().find("hu") != std::string::npos);

  const Usage usage{.model = "m", .prompt_tokens = 1, .completion_tokens = 2, .cost = 0.5};
  Tracer tracer({.path = "state.db", .level = TraceLevel::values});
  State traced = tracer.start(schema);
  traced.record(Execution{.node = "chat.answer",
                          .parent = "chat",
                          .context = {0},
                          .start_ns = 5,
                          .duration_ns = 6,
                          .error = "no",
                          .usage = usage,
                          .inputs = {{"i", 1}},
                          .outputs = {{"o", 2}},
                          .metadata = {{"m", 3}}});
  tracer.flush();
  const Span span = traced.spans().at(0);
  check(span.node == "chat.answer" && span.parent == "chat" && span.context == Context{0} &&
        span.id != span.parent_id && span.attempt == 1 && span.thread < 99);
  check(span.start_ns == 5 && span.duration_ns == 6 && span.status == SpanStatus::failed && span.error == "no" &&
        span.usage == usage && !span.superseded);
  check(span.inputs + span.outputs + span.metadata == R"({"i":1}{"o":2}{"m":3})" &&
        to_string(SpanStatus::ok) != to_string(SpanStatus::cancelled));
}

void graphs() {
  Graph g("g");
  const Ref<Ints> xs = g.input<Ints>("xs");
  Ref<Int> one = g.input<Int>("one", 1);
  const auto sums = g.map(
      "sums", zip(xs, xs), [&](Ref<Int> x, Ref<Int> y) { return g.node("add", std::plus(), x, y); },
      MapOptions{.concurrency = 2});
  const auto [running, last] = g.for_each("running", sums, carry(Int{0}), [&](Ref<Int> x, Ref<Int> total) {
    const auto sum = g.node("add", std::plus(), total, x);
    return carry(sum).yield(sum);
  });
  const auto power = g.while_loop(
      "power", carry(one), [](Int /*v*/) { return true; },
      [&](Ref<Int> v) { return g.node("twice", twice, v).named("doubled"); },
      WhileOptions{.max_iterations = 3, .stop_at_max = true});
  const Node first = g.node("first", [] {});
  const auto route = g.branch("route", when(g.constant(false), [&] { return g.node("never", twice, one); }),
                              otherwise([&] { return one; }))
                         .after(first);
  const auto part = g.subgraph("part", [&] {
    return g.reduce("total", g.for_each("same", running, [](Ref<Int> x) { return x; }), 0, std::plus());
  });
  g.output("all", g.gather("gathered", std::vector{last, power, route, part}));
  g.output("shares", g.map_collect("shares", xs, [&](Ref<Int> x) { return g.node("sixth", sixth, x); }));
  check(throws<GraphError>([&] { g.node("first", [] {}); }));
  const Plan plan = g.compile();
  check(plan.name() == "g" && plan.schema().find("g.sums.add", "value").has_value());

  Runtime runtime;
  check(throws<InputError>([&] { static_cast<void>(runtime.run(plan)); }));
  Result result = runtime.run(plan, {{"xs", Ints{0, 3}}});
  check(result.ok() && result.get<Ints>("all") == Ints{6, 8, 1, 6} && !result.run_id());
  check(result.state().cell("g.route.never", "value").status() == SlotStatus::skipped &&
        result.state().cell("g.sums.add", "value").status("[0]") == SlotStatus::not_retained);
  const auto& shares = result.get<Collected<Int>>("shares");
  check(shares.size() == 2 && shares.success_count() == 1 && shares.failure_count() == 1 && shares[1].value() == 2 &&
        !shares.begin()->ok());
  const Failure& failure = *shares[0].error();
  check(failure.node() == "g.shares.sixth" && failure.context() == Context{0} && failure.message() == "zero" &&
        failure.cause() && failure.kind() == Failure::Kind::failed);
  const Collected<Int> own({Outcome<Int>(1), Outcome<Int>::failed(Failure("n", {}, "why"))});
  check(std::distance(own.begin(), own.end()) == 2 && throws<Failure>([&] { own[1].value(); }));
}

void waiting() {
  Graph g("g");
  const auto one = g.constant(Int{1});
  const auto second_try = [](NodeContext& node, Int x) {
    return node.attempt() == 2 && node.last_failure() != nullptr && !node.stop_token().stop_requested() ? x : sixth(0);
  };
  const Retry retry{
      .retries = 1, .backoff = 1ms, .factor = 2, .max_backoff = 0.5s, .jitter = 0, .when = [](const Failure& why) {
        return !why.timed_out();
      }};
  const auto a = g.node("a", second_try, one).blocking().uses("db").timeout(1h).retry(retry);
  const auto b = g.async_node<Int>(
      "b",
      [](const Completion<Int>& done, Int x) {
        done(done.stop_token().stop_requested() ? 0 : x + done.node_context().attempt());
      },
      one);
  const auto c = g.async_node<Int>("c", [](const Completion<Int>& done) { done.fail("no"); }).retry(0).fallback(3);
  const auto d =
      g.async_node<Int>("d", [](const Completion<Int>& done) { done.fail(std::range_error("no")); }).fallback(one);
  const Node e = g.async_node("e", [](const Completion<>& done) {
                    done.fail(std::make_exception_ptr(1));
                  }).fallback([](Int /*x*/) {}, one);
  g.async_node("f", [](const Completion<>& done) { done(); }).after(e);
  g.output("all", g.gather("gathered", std::vector{a, b, c, d}));

  Ints sunk;
  std::size_t outcomes = 0;
  const auto count_to = [](Int end) {
    return Source<Int>([end, next = Int{0}]() mutable { return next < end ? std::optional(++next) : std::nullopt; });
  };
  const Sink<Int> sink([&](Int x) { sunk.push_back(x); });
  sink.write(count_to(1).read(5));
  g.stream(
      "s", g.constant(count_to(2)), [&](Ref<Int> x) { return g.node("twice", twice, x); }, g.constant(sink),
      StreamOptions{.window = 8, .batch = 2});
  const auto lists = Source<Int>::batches([inner = count_to(3)](std::size_t most, const std::stop_token& stop) {
                       return inner.read(most, stop);
                     }).grouped(2);
  g.stream_collect(
      "t", g.constant(lists), [](Ref<Ints> x) { return x; },
      g.constant(
          Sink<Outcome<Ints>>::batches([&](const std::vector<Outcome<Ints>>& some) { outcomes += some.size(); })));

  check(throws<ResourceError>([&] { static_cast<void>(Runtime().run(g.compile())); }));
  check(Runtime({.resources = {{"db", 1}}}).run(g.compile()).get<Ints>("all") == Ints{1, 2, 3, 1} &&
        sunk == Ints{1, 2, 4} && outcomes == 2);
}

struct Detached {
  struct promise_type {  // NOLINT(readability-identifier-naming): the language's name
    static Detached get_return_object() { return {}; }
    static std::suspend_never initial_suspend() { return {}; }
    static std::suspend_never final_suspend() noexcept { return {}; }
    static void return_void() {}
    static void unhandled_exception() { std::terminate(); }
  };
};

Detached await(RunHandle run, std::promise<RunStatus> ended) {
  const Result result = co_await run;
  ended.set_value(result.status());
}

void embedding() {
  std::promise<Completion<>> held;
  Graph g("g");
  g.async_node("wait", [&](const Completion<>& done) { held.set_value(done); });
  const Plan plan = g.compile();
  Runtime runtime(RuntimeOptions{.threads = 1,
                                 .trace = {.level = TraceLevel::memory},
                                 .limits = Limits{.max_in_flight = 1, .max_queued = 0, .blocking_threads = 1}});
  const std::stop_source stop;
  const RunHandle run = runtime.submit(
      plan, {}, RunOptions{.stop_token = stop.get_token(), .deadline = std::chrono::steady_clock::now() + 1h});
  const Completion<> done = held.get_future().get();
  check(!run.done() && !run.wait_for(1ms) && !run.wait_until(std::chrono::steady_clock::now()) &&
        throws<Overloaded>([&] { runtime.submit(plan); }));
  std::promise<RunStatus> ended;
  std::future<RunStatus> status = ended.get_future();
  await(run, std::move(ended));
  bool called = false;
  run.on_done([&](const RunHandle& same) { called = same.done(); });
  run.cancel();
  run.wait();
  runtime.shutdown(1min);
  check(called && status.get() == RunStatus::cancelled && run.get().error()->kind() == Failure::Kind::cancelled &&
        !done());
  check(throws<ShuttingDown>([&] { runtime.submit(plan); }) && runtime.threads() == 1);

  const RuntimeStats stats = runtime.stats();
  check(stats.cancelled == 1 && stats.overloaded == 1 && stats.refused == 1);
  check(stats.ok + stats.failed + stats.paused + stats.in_flight + stats.queued + stats.trace_backlog +
            stats.dropped_spans + stats.dropped_runs + stats.callback_errors ==
        0);
  const LatencyHistogram& latency = stats.latency;
  check(latency.counts.size() == LatencyHistogram::buckets && latency.quantile(1) >= latency.total &&
        LatencyHistogram::upper_bound(0) == 1us);
}

struct Account {
  Account() {
    manager.add_rule(rules::never_decreases(total), OnViolation::reject);
    manager.add_handler("add", {"workflow", "episodic"},
                        [this](const Memory& m, Int n) { return m.with(total, m.get(total) + n).with_item(log, n); });
  }

  MemorySchema schema;
  Field<Int> total = schema.add<Int>("workflow.total", 0);
  Field<Ints> log = schema.add<Ints>("episodic.log");
  MemoryManager manager{schema};
};

void memory() {
  MemorySchema schema;
  schema.add_layer("own", LayerAccess::read_write);
  schema.add_layer("fixed", LayerAccess::read_only);
  schema.add_layer("growing", LayerAccess::append_only);
  const auto level = schema.add<std::string>("own.level", "high");
  const auto before = schema.add<std::string>("own.before");
  const auto flag = schema.add<bool>("own.flag", true);
  const auto some = schema.add<Ints>("own.some");
  const auto all = schema.add<Ints>("own.all");
  const auto maps = schema.add<std::vector<Map>>("own.maps");
  MemoryManager manager(schema);
  for (const Rule& rule :
       {rules::never_decreases(level, {"low", "high"}), rules::latch(flag), rules::append_only(all),
        rules::subset_of(some, all), rules::subset_of(some, maps, "id"), rules::remembers_previous(level, before),
        rules::custom(
            "any", flag, [](const Memory& /*old*/, const Memory& /*now*/) { return true; },
            [](const Memory& old, const Memory& /*now*/) { return old; })})
    manager.add_rule(rule, OnViolation::repair);
  manager.add_handler("set", {"own"}, [](const Memory& m, const std::string& name) {
    return m.with("own.level", name).with_item("own.all", 1);
  });
  const Memory first = manager.initial({{"own.before", "none"}});
  const MemoryUpdate next = manager.update(first, "set", "low");
  check(next.firings.at(0) == RuleFiring{.rule = "never_decreases",
                                         .field = level.name(),
                                         .action = RuleFiring::Action::repaired,
                                         .before = "high",
                                         .attempted = "low",
                                         .stored = "high"});
  check(difference(first, manager.load(next.memory.to_value()).memory) ==
        std::vector{FieldChange{.field = "own.all", .before = List(), .after = List{1}}});
  check(first.at("own.flag") == true && first.get(Field<bool>("own.flag")) &&
        throws<MemoryError>([&] { first.at("own.none"); }));
}

void durable() {
  const Account account;
  Graph g("g");
  g.use_memory(account.manager);
  const auto report = [&](NodeContext& node, const Memory& memory, Int x) {
    check(node.context().is_main() && node.idempotency_key().starts_with(node.request_id()) &&
          node.state().user_id() == node.user_id() && !node.session_id().empty());
    node.add_tag("seen");
    node.report_usage({.model = "m", .prompt_tokens = 1, .completion_tokens = 2, .cost = 0.5});
    node.set_metadata("total", memory.get(account.total));
    return x;
  };
  const auto x = g.input<Int>("x");
  g.update(g.node("add", report, g.memory(), x));
  g.update_each("add", g.constant(Ints{1}));
  g.update("add", g.pause<Int>("ask", x));
  const Plan plan = g.compile();

  Runtime runtime({.trace = TraceOptions{.path = "runs.db",
                                         .level = TraceLevel::spans,
                                         .when_full = WhenFull::wait,
                                         .queue_spans = 512,
                                         .max_value_bytes = 100,
                                         .lock_timeout = 1min,
                                         .on_error = [](const TraceError& /*error*/) { std::terminate(); }},
                   .checkpoints = CheckpointOptions{.commit = Commit::before_successors, .survive_power_loss = true},
                   .retention = Retention{.max_age = 24h, .max_bytes = 1'000'000'000}});
  check(throws<TraceError>([] {
    Runtime({.trace = {.path = "runs.db", .level = TraceLevel::off, .when_full = WhenFull::drop},
             .checkpoints = {.commit = Commit::background}});
  }));
  Session session = runtime.session("s", account.manager);
  session.start(account.manager.initial());
  const std::string header = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
  const Result paused = runtime.run(plan, {{"x", 10}},
                                    {.request_id = "job",
                                     .session_id = "s",
                                     .user_id = "u",
                                     .tags = {"t"},
                                     .keep_frames = true,
                                     .durable = true,
                                     .traceparent = header});
  const Pause& pause = paused.pauses().at(0);
  check(paused.status() == RunStatus::paused && paused.error()->kind() == Failure::Kind::paused &&
        pause.question == 10 && session.paused_run() == paused.request_id());
  check(throws<SessionHeld>([&] { session.update("add", 1); }));
  const Answer answer(pause.node, pause.context, 100);
  const ResumeOptions options{.answers = {{answer.node, answer.context, answer.value}},
                              .keep_frames = false,
                              .stop_token = {},
                              .deadline = std::nullopt,
                              .traceparent = header};
  check(runtime.submit_resume(plan, "job", options).get().memory().get(account.total) == 111);

  const SavedRun saved = runtime.saved_runs().at(0);
  check(saved.request_id == "job" && saved.workflow == "g" && saved.session_id == "s" &&
        saved.status == RunStatus::ok && saved.error.empty() && saved.pauses.empty() &&
        saved.time <= Time::clock::now());
  const Checkpoint checkpoint = runtime.checkpoints("job").at(0);
  check(checkpoint.sequence == 1 && checkpoint.time <= saved.time && checkpoint.node == "g.add" &&
        checkpoint.context.is_main() && checkpoint.outputs.at("value") == 10 && checkpoint.changed.empty() &&
        checkpoint.firings.empty());
  check(runtime.memory_at("job", 2, account.manager).get(account.total) == 10);
  check(runtime.resume(plan, runtime.fork("job", 1, ForkOptions{.request_id = "copy", .session_id = "other"}))
            .pauses()
            .size() == 1);
  runtime.discard("copy");
  check(!runtime.saved_run("copy") && throws<CheckpointError>([&] { runtime.checkpoints("copy"); }));
  const Result refused = runtime.run(plan, {{"x", -1}}, {.memory = session.memory()});
  check(refused.state().cell("g.update_add", "memory").status() == SlotStatus::failed);

  check(session.update("add", 1).memory.get(account.total) == 112 && session.id() == "s" && session.version() == 3);
  try {
    session.rollback(1);
    check(false);
  } catch (const RuleViolation& violation) {
    check(violation.firing().action == RuleFiring::Action::rejected);
  }
  check(session.rollback(2, RollbackOptions{.override_rules = true}).firings.at(0).action ==
        RuleFiring::Action::overridden);
  using Cause = SessionVersion::Cause;
  check(std::ranges::equal(session.history(), std::array{Cause::start, Cause::run, Cause::update, Cause::rollback}, {},
                           &SessionVersion::cause));
  const SessionVersion version = session.history(2, 1).at(0);
  check(version.number == 2 && version.source == "job" && version.changed.size() == 2 && version.firings.empty());
  check(difference(session.memory_at(version.time), session.memory_at(2)).empty() &&
        session.fork("twin", 2).history().at(0).cause == Cause::fork);
  runtime.session("twin", account.manager).prune(1);
  runtime.prune(Time());
  runtime.flush();
}

// What durable() has left.
void reading() {
  const TraceReader trace("runs.db");
  const TracedRun run = trace
                            .runs(RunFilter{.status = RunStatus::paused,
                                            .workflow = "g",
                                            .request_id = "job",
                                            .session_id = "s",
                                            .user_id = "u",
                                            .tags = {"seen"},
                                            .since = Time(),
                                            .until = Time::clock::now(),
                                            .limit = 1})
                            .at(0);
  check(run.id == 1 && run.workflow + run.request_id + run.session_id + run.user_id == "gjobsu" &&
        to_string(run.status) == "paused" && !run.error.empty() && run.tags.size() == 2);
  check(run.start_ns > 0 && run.duration_ns && run.threads > 0 && run.dropped_spans == 0 &&
        run.traceparent.starts_with("00-") && trace.run(4).status == RunStatus::failed);
  check(trace.runs({.status = RunStatus::running}).empty() && trace.runs({.status = RunStatus::crashed}).empty());
  const RunStats stats = trace.stats(run.id);
  const NodeStats& node = stats.nodes.at(0);
  check(stats.run.id == 1 && stats.elapsed_ns >= stats.critical_path_ns && stats.work_ns > stats.waiting_ns &&
        stats.efficiency > 0 && !stats.critical_path.empty());
  check(node.node == "g.add" && node.parent == "g" && node.kind == "function" && node.spans == 1 &&
        node.failures + node.retries == 0 && node.self_ns == node.total_ns);
  check(node.p50_ns <= node.p99_ns && node.max_ns == node.total_ns && node.prompt_tokens == 1 &&
        node.completion_tokens == 2 && node.cost == 0.5);
  const SpanTree tree = trace.tree(run.id, TreeOptions{.context = {}, .iterations = 1});
  check(tree.children.at(0).span.node == "g.add" && tree.folded_spans + tree.folded_failures == 0 &&
        trace.failures(4, 10).size() == 1);
  std::uint64_t spans = 0;
  trace.for_each_span(run.id, [&](const Span& /*span*/) { ++spans; });
  check(spans == run.span_count);

  std::ostringstream out;
  trace.write_report(run.id, out);
  trace.write_chrome_trace(run.id, out);
  trace.write_otlp(run.id, out, OtlpOptions{.spans_per_line = 1});
  for (const char* part : {"<html", "traceEvents", "resourceSpans"}) check(out.str().find(part) != std::string::npos);
  const FieldDelta delta = trace.session_changes("s", 3).at(1);
  check(delta.field == "episodic.log" && delta.appended && delta.value == List{1});
  check(trace.session_history("s", 2).size() == 2 && trace.session_version_at("s", Time::clock::now()) == 4 &&
        trace.session_memory("s", 3).at("workflow.total") == 112);
  check(trace.checkpoint_memory("job", trace.checkpoints("job").size()).at("workflow.total") == 111);
}

void workflow_files() {
  std::ofstream("w.yaml")
      << "inputs: {n: int}\nparams: {more: 0}\nnodes: {t: {call: twice, with: {n: n + more}}, w: {call: where}}";
  check(throws<WorkflowError>([] { Workflow::load("w.yaml"); }));
  WorkflowOptions options{.params = {{"more", 1}}, .functions = Functions()};
  cellflow_register(options.functions);
  const Workflow workflow = Workflow::load("w.yaml", options);
  const Result result = Runtime().run(workflow.plan(), workflow.inputs({{"N", 2}}).value_or(Inputs()));
  check(result.get<Int>("t") == 6 && result.get<std::string>("w") == "w.w" && workflow.warnings().empty());
  check(result.state().cell("w.t", "value").status() == SlotStatus::set);
}

}  // namespace

int main() {
  std::string folder = std::filesystem::temp_directory_path() / "cellflow-consumer-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return 1;
  std::filesystem::current_path(folder);
  int status = 0;
  try {
    for (const auto part : {values, state, graphs, waiting, embedding, memory, durable, reading, workflow_files})
      part();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    status = 1;
  }
  std::filesystem::remove_all(folder);
  return status;
}
