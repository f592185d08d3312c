// Checkpoints and sessions, in SQLite.
#include <algorithm>
#include <cellflow/cellflow.hpp>

#include "workloads.hpp"

namespace bench {
namespace {

using cellflow::TraceLevel;

Int saved_increments(const cellflow::Runtime& runtime) {
  Int steps = 0;
  for (const cellflow::SavedRun& run : runtime.saved_runs())
    steps +=
        std::ranges::count(runtime.checkpoints(run.request_id), "counter.loop.increment", &cellflow::Checkpoint::node);
  return steps;
}

// Each step is two checkpoints: the loop's condition, and its body.
void counter(benchmark::State& state, TraceLevel level) {
  cellflow::Graph g("counter");
  g.output("count",
           g.while_loop(
               "loop", cellflow::carry(Int{0}), [](Int v) { return v < counter_steps; },
               [&](const cellflow::Ref<Int>& v) { return g.node("increment", [](Int n) { return increment(n); }, v); },
               {.max_iterations = counter_steps}));
  const cellflow::Plan plan = g.compile();
  const ScratchFile file;
  cellflow::Runtime runtime({.trace = {.path = file.path(), .level = level}});
  const auto run = [&] {
    const Int count = runtime.run(plan, {}, {.durable = true}).get<Int>("count");
    runtime.flush();
    return count;
  };
  time_counter(state, file, run, [&] { return saved_increments(runtime); });
}

// A file with one session of so many versions, each of which added 1 to a counter.
class SessionFile {
 public:
  explicit SessionFile(Int versions) : versions_(versions) {
    manager_.add_handler("add", {"workflow"},
                         [this](const cellflow::Memory& m, Int n) { return m.with(count_, m.get(count_) + n); });
    cellflow::Runtime runtime({.trace = {.path = file_.path()}});
    cellflow::Session session = runtime.session("session", manager_);
    for (Int i = 0; i < versions; ++i) session.update("add", 1);
  }

  void time_opening(benchmark::State& state) const {
    for ([[maybe_unused]] auto pass : state) {
      cellflow::Runtime runtime({.trace = {.path = file_.path()}});
      if (runtime.session("session", manager_).memory().get(count_) != versions_) state.SkipWithError("wrong answer");
    }
    state.counters["units"] = 1;
  }

 private:
  Int versions_;
  cellflow::MemorySchema schema_;
  cellflow::Field<Int> count_ = schema_.add<Int>("workflow.count");
  cellflow::Field<std::string> persona_ =
      schema_.add<std::string>("core.persona", "written once, in the first version");
  cellflow::MemoryManager manager_{schema_};
  ScratchFile file_;
};

}  // namespace

void cellflow_counter(benchmark::State& state) { counter(state, TraceLevel::off); }

void cellflow_counter_with_spans(benchmark::State& state) { counter(state, TraceLevel::spans); }

// The file is in the current folder, since the temporary one may be in memory, where a sync costs nothing.
void cellflow_durable_steps(benchmark::State& state, DurableSteps work) {
  cellflow::Graph g("counter");
  const auto items = g.constant(counting(static_cast<std::size_t>(work.steps_per_run())));
  const auto step = [&](const cellflow::Ref<Int>& /*item*/, const cellflow::Ref<Int>& count) {
    return g.node("increment", [](Int n) { return increment(n); }, count);
  };
  g.output("count", g.for_each("loop", items, cellflow::carry(Int{0}), step));
  const cellflow::Plan plan = g.compile();
  const ScratchFile file(std::filesystem::current_path());
  cellflow::Runtime runtime(
      {.threads = threads_of(state),
       .trace = {.path = file.path(), .level = TraceLevel::off},
       .checkpoints = {.commit = cellflow::Commit::before_successors, .survive_power_loss = work.survives_power_loss}});
  const auto run = [&] {
    std::vector<cellflow::RunHandle> runs;
    while (std::ssize(runs) < work.runs) runs.push_back(runtime.submit(plan, {}, {.durable = true}));
    Int steps = 0;
    for (const cellflow::RunHandle& handle : runs) steps += handle.get().get<Int>("count");
    return steps;
  };
  time_durable_steps(state, work, run, [&] { return saved_increments(runtime); });
}

void cellflow_open_short_session(benchmark::State& state) {
  static const SessionFile file(100);
  file.time_opening(state);
}

void cellflow_open_long_session(benchmark::State& state) {
  static const SessionFile file(100'000);
  file.time_opening(state);
}

}  // namespace bench
