// oneTBB's flow graph, with lightweight nodes: they run in their sender's task, which is its fastest form.
#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <deque>

#include "dag.hpp"

namespace bench {
namespace {

namespace flow = tbb::flow;

// A lightweight node's body must be noexcept, or the node falls back to a task for each message.
template <class In, class Out>
using Light = flow::function_node<In, Out, flow::lightweight>;

struct Item {
  std::size_t index = 0;
  Int value = 0;
};

void chain_in_arena(benchmark::State& state) {
  flow::graph graph;
  std::deque<Light<Int, Int>> nodes;
  Int end = 0;
  for (Int i = 1; i < chain_nodes; ++i)
    nodes.emplace_back(graph, flow::unlimited, [](Int v) noexcept { return increment(v); });
  nodes.emplace_back(graph, flow::unlimited, [&](Int v) noexcept { return end = increment(v); });
  for (std::size_t i = 1; i < nodes.size(); ++i) flow::make_edge(nodes[i - 1], nodes[i]);
  time_chain(state, [&](Int start) {
    nodes.front().try_put(start);
    graph.wait_for_all();
    return end;
  });
}

void map_in_arena(benchmark::State& state) {
  const std::vector<Int> xs = counting(map_items);
  std::vector<Int> ys(map_items);
  flow::graph graph;
  Light<Item, Item> top(graph, flow::unlimited, [](Item x) noexcept { return Item{x.index, split(x.value)}; });
  Light<Item, Item> a(graph, flow::unlimited, [](Item x) noexcept { return Item{x.index, left(x.value)}; });
  Light<Item, Item> b(graph, flow::unlimited, [](Item x) noexcept { return Item{x.index, right(x.value)}; });
  const auto key = [](const Item& item) { return item.index; };
  using Pair = std::tuple<Item, Item>;
  flow::join_node<Pair, flow::key_matching<std::size_t>> join(graph, key, key);
  Light<Pair, flow::continue_msg> bottom(graph, flow::unlimited, [&](const Pair& pair) noexcept {
    const auto& [l, r] = pair;
    ys[l.index] = merge(l.value, r.value);
    return flow::continue_msg();
  });
  flow::make_edge(top, a);
  flow::make_edge(top, b);
  flow::make_edge(a, flow::input_port<0>(join));
  flow::make_edge(b, flow::input_port<1>(join));
  flow::make_edge(join, bottom);
  const auto run = [&] {
    tbb::parallel_for(std::size_t{0}, map_items, [&](std::size_t i) { top.try_put({i, xs[i]}); });
    graph.wait_for_all();
    return std::span<const Int>(ys);
  };
  time_map(state, run, [&] { std::ranges::fill(ys, 0); });
}

// Messages carry no data here, which spares a join node: the nodes share plain variables.
template <class Policy>
void serve_requests(const std::function<void(const Request&)>& serve) {
  using Node = flow::continue_node<flow::continue_msg, Policy>;
  flow::graph graph;
  Int value = 0;
  Parts parts{};
  Node first(graph, [&](flow::continue_msg) noexcept { value = split(value); });
  Node last(graph, [&](flow::continue_msg) noexcept { value = total(parts); });
  std::deque<Node> middle;
  for (std::size_t i = 0; i < request_parts; ++i) {
    middle.emplace_back(graph, [&, i](flow::continue_msg) noexcept { parts[i] = part(value, i); });
    flow::make_edge(first, middle.back());
    flow::make_edge(middle.back(), last);
  }
  serve([&](Int input) {
    value = input;
    first.try_put({});
    graph.wait_for_all();
    return value;
  });
}

// A graph holds the state of its one run, so each caller has its own, in an arena of its own.
template <class Policy>
void time_graph_for_each_caller(benchmark::State& state) {
  time_requests(state, [&](const auto& serve) {
    tbb::task_arena(static_cast<int>(threads_of(state))).execute([&] { serve_requests<Policy>(serve); });
  });
}

template <class Policy>
void dag_in_arena(benchmark::State& state, const Dag& dag) {
  flow::graph graph;
  std::vector<Int> values(dag.operands.size() + 1);
  flow::broadcast_node<flow::continue_msg> start(graph);
  std::deque<flow::continue_node<flow::continue_msg, Policy>> nodes;
  for (std::size_t node = 0; node < dag.operands.size(); ++node) {
    nodes.emplace_back(graph, [&, node](flow::continue_msg) noexcept { dag.run_node(node, values); });
    if (dag.operands[node] == std::array<std::size_t, 2>{}) flow::make_edge(start, nodes.back());
  }
  dag.for_each_edge([&](std::size_t from, std::size_t to) { flow::make_edge(nodes[from], nodes[to]); });
  time_dag(state, dag, [&](Int input) {
    values[0] = input;
    start.try_put({});
    graph.wait_for_all();
    return values.back();
  });
}

}  // namespace

void flow_graph_dag(benchmark::State& state, const Dag& dag) {
  tbb::task_arena(static_cast<int>(threads_of(state))).execute([&] { dag_in_arena<flow::lightweight>(state, dag); });
}

void flow_graph_task_dag(benchmark::State& state, const Dag& dag) {
  tbb::task_arena(static_cast<int>(threads_of(state))).execute([&] { dag_in_arena<flow::queueing>(state, dag); });
}

void flow_graph_requests(benchmark::State& state) { time_graph_for_each_caller<flow::lightweight>(state); }

void flow_graph_task_requests(benchmark::State& state) { time_graph_for_each_caller<flow::queueing>(state); }

void flow_graph_chain(benchmark::State& state) {
  tbb::task_arena(static_cast<int>(threads_of(state))).execute([&] { chain_in_arena(state); });
}

void flow_graph_map(benchmark::State& state) {
  tbb::task_arena(static_cast<int>(threads_of(state))).execute([&] { map_in_arena(state); });
}

}  // namespace bench
