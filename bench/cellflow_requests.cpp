// One plan and one Runtime serve every caller, through the public API and with default options.
#include <algorithm>
#include <cellflow/cellflow.hpp>
#include <thread>

#include "cellflow_start.hpp"

namespace bench {
namespace {

using cellflow::Ref;
using namespace std::chrono_literals;

cellflow::Plan request_plan() {
  cellflow::Graph g("request");
  const Ref<Int> top = g.node("split", [](Int v) { return split(v); }, g.input<Int>("input"));
  std::array<Ref<Int>, request_parts> parts;
  for (std::size_t i = 0; i < request_parts; ++i)
    parts[i] = g.node(std::to_string(i), [i](Int v) { return part(v, i); }, top);
  const auto add_up = [](auto... values) -> decltype((values + ...)) { return total({values...}); };
  g.output("answer", std::apply([&](const auto&... refs) { return g.node("total", add_up, refs...); }, parts));
  return g.compile();
}

cellflow::Plan long_map_plan() {
  cellflow::Graph g("long");
  g.output("ys", g.map("each", g.input<std::vector<Int>>("xs"),
                       [&](Ref<Int> x) { return g.node("spin", [](Int v) { return spin(v, 1us); }, x); }));
  return g.compile();
}

}  // namespace

void cellflow_requests(benchmark::State& state, Start start) {
  const cellflow::Plan plan = request_plan();
  cellflow::Runtime runtime({.threads = threads_of(state)});
  time_requests(state, [&](const auto& serve) {
    serve([&](Int input) { return result_of(runtime, start, plan, {{"input", input}}).get<Int>("answer"); });
  });
}

void cellflow_bursts(benchmark::State& state) {
  const cellflow::Plan plan = request_plan();
  cellflow::Runtime runtime({.threads = threads_of(state)});
  std::vector<cellflow::RunHandle> runs;
  time_bursts(state, [&](Int first) {
    for (Int input = first; input < first + burst_requests; ++input)
      runs.push_back(runtime.submit(plan, {{"input", input}}));
    Int sum = 0;
    for (const cellflow::RunHandle& run : runs) sum += run.get().get<Int>("answer");
    runs.clear();
    return sum;
  });
}

// From before submit() until the submitting thread has woken up with the answer.
void cellflow_requests_beside_a_map(benchmark::State& state) {
  const cellflow::Plan plan = request_plan();
  const auto items = std::make_shared<const std::vector<Int>>(counting(10'000'000));
  cellflow::Runtime runtime;
  std::vector<double> times;
  bool right = true;
  for ([[maybe_unused]] auto pass : state) {
    const cellflow::RunHandle long_map = runtime.submit(long_map_plan(), {{"xs", items}});
    for (Int input = 0; !long_map.wait_for(500us); ++input) {
      const auto start = std::chrono::steady_clock::now();
      right = runtime.submit(plan, {{"input", input}}).get().get<Int>("answer") == request_answer(input) && right;
      times.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
    }
    right = long_map.get().get<std::vector<Int>>("ys") == *items && right;
  }
  if (!right || times.empty()) return state.SkipWithError("wrong answer");
  std::ranges::sort(times);
  state.counters["p50"] = times[times.size() / 2];
  state.counters["p99"] = times[times.size() * 99 / 100];
  state.counters["max"] = times.back();
  state.counters["runs"] = static_cast<double>(times.size());
}

}  // namespace bench
