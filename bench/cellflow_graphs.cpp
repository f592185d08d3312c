// cellflow, through its public API and with default options.
#include <cellflow/cellflow.hpp>
#include <optional>

#include "workloads.hpp"

namespace bench {

using cellflow::Ref;

void cellflow_chain(benchmark::State& state) {
  cellflow::Graph g("chain");
  Ref<Int> value = g.input<Int>("start");
  for (Int i = 0; i < chain_nodes; ++i) value = g.node(std::to_string(i), [](Int v) { return increment(v); }, value);
  g.output("end", value);
  const cellflow::Plan plan = g.compile();
  cellflow::Runtime runtime({.threads = threads_of(state)});
  time_chain(state, [&](Int start) { return runtime.run(plan, {{"start", start}}).get<Int>("end"); });
}

void cellflow_map(benchmark::State& state) {
  cellflow::Graph g("map");
  g.output("ys", g.map("each", g.input<std::vector<Int>>("xs"), [&](const Ref<Int>& x) {
    auto top = g.node("split", [](Int v) { return split(v); }, x);
    auto a = g.node("left", [](Int v) { return left(v); }, top);
    auto b = g.node("right", [](Int v) { return right(v); }, top);
    return g.node("merge", [](Int l, Int r) { return merge(l, r); }, a, b);
  }));
  const cellflow::Plan plan = g.compile();
  cellflow::Runtime runtime({.threads = threads_of(state)});
  const cellflow::Inputs inputs{{"xs", counting(map_items)}};
  std::optional<cellflow::Result> result;
  // Each run allocates its result, and frees the one before, inside the timed region. The peers write in place.
  time_map(
      state, [&] { return std::span(result.emplace(runtime.run(plan, inputs)).get<std::vector<Int>>("ys")); }, [] {});
}

}  // namespace bench
