// A real traced run: the time includes the scheduler, the clock readings, the queue and the final flush.
#include <cellflow/cellflow.hpp>

#include "workloads.hpp"

namespace bench {

void cellflow_trace(benchmark::State& state) {
  cellflow::Graph g("trace");
  g.map("each", g.input<std::vector<Int>>("xs"),
        [&](const cellflow::Ref<Int>& x) { return g.node("increment", [](Int v) { return increment(v); }, x); });
  const cellflow::Plan plan = g.compile();
  const cellflow::Inputs inputs{{"xs", counting(trace_spans - 1)}};  // the map has a span too
  const ScratchFile file;
  cellflow::Runtime runtime({.threads = threads_of(state), .trace = {.path = file.path()}});
  const auto run = [&] {
    if (!runtime.run(plan, inputs).ok()) state.SkipWithError("the run failed");
    runtime.flush();
  };
  time_trace(state, run, [&] { return file.query("SELECT count(*) FROM spans"); });
}

}  // namespace bench
