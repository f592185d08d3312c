// cellflow, through its public API and with default options.
#include <cellflow/cellflow.hpp>
#include <optional>

#include "cellflow_start.hpp"
#include "dag.hpp"
#include "loops.hpp"

namespace bench {

namespace {

using cellflow::Ref;

Ref<std::vector<Int>> diamond_map(cellflow::Graph& g, const Ref<std::vector<Int>>& xs) {
  return g.map("each", xs, [&](const Ref<Int>& x) {
    auto top = g.node("split", [](Int v) { return split(v); }, x);
    auto a = g.node("left", [](Int v) { return left(v); }, top);
    auto b = g.node("right", [](Int v) { return right(v); }, top);
    return g.node("merge", [](Int l, Int r) { return merge(l, r); }, a, b);
  });
}

cellflow::Plan diamond_plan() {
  cellflow::Graph g("map");
  g.output("ys", diamond_map(g, g.input<std::vector<Int>>("xs")));
  return g.compile();
}

cellflow::Plan dag_plan(const Dag& dag) {
  cellflow::Graph g("dag");
  std::vector<Ref<Int>> values{g.input<Int>("input")};
  const auto work = [rounds = dag.rounds](Int first, Int second) { return combine(first, second, rounds); };
  for (const auto& [first, second] : dag.operands)
    values.push_back(g.node(std::to_string(values.size()), work, values[first], values[second]));
  g.output("answer", values.back());
  return g.compile();
}

cellflow::Plan loop_plan(const Loop& loop) {
  cellflow::Graph g("loop");
  const auto each = [&](const Ref<std::vector<Int>>& row) {
    return g.map("items", row,
                 [&](const Ref<Int>& x) { return g.node("work", [&loop](Int item) { return loop.work(item); }, x); });
  };
  loop.skewed ? g.output("rows", g.map("each", g.input<Rows>("xs"), each))
              : g.output("row", each(g.input<std::vector<Int>>("xs")));
  return g.compile();
}

}  // namespace

void cellflow_chain(benchmark::State& state, Start start) {
  cellflow::Graph g("chain");
  Ref<Int> value = g.input<Int>("start");
  for (Int i = 0; i < chain_nodes; ++i) value = g.node(std::to_string(i), [](Int v) { return increment(v); }, value);
  g.output("end", value);
  const cellflow::Plan plan = g.compile();
  cellflow::Runtime runtime({.threads = threads_of(state)});
  time_chain(state, [&](Int first) { return result_of(runtime, start, plan, {{"start", first}}).get<Int>("end"); });
}

void cellflow_map(benchmark::State& state, Start start) {
  const cellflow::Plan plan = diamond_plan();
  cellflow::Runtime runtime({.threads = threads_of(state)});
  const cellflow::Inputs inputs{{"xs", counting(map_items)}};
  std::optional<cellflow::Result> result;
  // Each run allocates its result, and frees the one before, inside the timed region. The peers write in place.
  time_map(
      state,
      [&] { return std::span(result.emplace(result_of(runtime, start, plan, inputs)).get<std::vector<Int>>("ys")); },
      [] {});
}

void cellflow_short_rows(benchmark::State& state) {
  cellflow::Graph g("rows");
  g.output("ys",
           g.map("rows", g.input<Rows>("xs"), [&](const Ref<std::vector<Int>>& row) { return diamond_map(g, row); }));
  const cellflow::Plan plan = g.compile();
  cellflow::Runtime runtime({.threads = threads_of(state)});
  const cellflow::Inputs inputs{{"xs", short_rows()}};
  std::optional<cellflow::Result> kept;
  time_short_rows(state, [&]() -> const Rows& { return kept.emplace(runtime.run(plan, inputs)).get<Rows>("ys"); });
}

void cellflow_new_map(benchmark::State& state, std::size_t items) {
  const cellflow::Inputs inputs{{"xs", counting(items)}};
  const Int top = split(static_cast<Int>(items) - 1);
  bool right_answer = true;
  for ([[maybe_unused]] auto pass : state) {
    const cellflow::Result result = cellflow::Runtime({.threads = threads_of(state)}).run(diamond_plan(), inputs);
    right_answer = result.get<std::vector<Int>>("ys").at(items - 1) == merge(left(top), right(top)) && right_answer;
  }
  conclude(state, right_answer, static_cast<Int>(items));
}

void cellflow_dag(benchmark::State& state, const Dag& dag, Start start) {
  const cellflow::Plan plan = dag_plan(dag);
  cellflow::Runtime runtime({.threads = threads_of(state)});
  time_dag(state, dag,
           [&](Int input) { return result_of(runtime, start, plan, {{"input", input}}).get<Int>("answer"); });
}

void cellflow_new_dag(benchmark::State& state, const Dag& dag) {
  time_dag(state, dag, [&](Int input) {
    return cellflow::Runtime({.threads = threads_of(state)}).run(dag_plan(dag), {{"input", input}}).get<Int>("answer");
  });
}

void cellflow_loop(benchmark::State& state, const Loop& loop, Start start, Tracing tracing) {
  const cellflow::Plan plan = loop_plan(loop);
  const ScratchFile file;
  cellflow::Runtime runtime(
      {.threads = threads_of(state), .trace = {.path = tracing == Tracing::spans ? file.path() : ""}});
  const cellflow::Inputs inputs{loop.skewed ? cellflow::Input("xs", loop.rows) : cellflow::Input("xs", loop.rows[0])};
  std::optional<cellflow::Result> kept;
  time_loop(state, loop, [&] {
    const cellflow::Result& result = kept.emplace(result_of(runtime, start, plan, inputs));
    runtime.flush();
    return loop.skewed ? std::span(result.get<Rows>("rows")) : std::span(&result.get<std::vector<Int>>("row"), 1);
  });
}

}  // namespace bench
