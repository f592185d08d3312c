// Taskflow. Its edges carry no data, so the tasks share plain variables.
#include <algorithm>
#include <taskflow/taskflow.hpp>

#include "composition.hpp"
#include "dag.hpp"

namespace bench {
namespace {

Int fibonacci_in(tf::Subflow& flow, Int n) {
  if (n < 2) return n;
  Int one_before = 0;
  Int two_before = 0;
  flow.emplace([&](tf::Subflow& inner) { one_before = fibonacci_in(inner, n - 1); });
  flow.emplace([&](tf::Subflow& inner) { two_before = fibonacci_in(inner, n - 2); });
  flow.join();
  return one_before + two_before;
}

}  // namespace

void taskflow_fibonacci(benchmark::State& state) {
  tf::Executor executor(threads_of(state));
  time_fibonacci(state, [&](Int n) {
    tf::Taskflow graph;
    Int number = 0;
    graph.emplace([&](tf::Subflow& flow) { number = fibonacci_in(flow, n); });
    executor.run(graph).wait();
    return number;
  });
}

void taskflow_chain(benchmark::State& state) {
  tf::Executor executor(threads_of(state));
  tf::Taskflow graph;
  Int value = 0;
  std::vector<tf::Task> tasks;
  tasks.reserve(chain_nodes);
  for (Int i = 0; i < chain_nodes; ++i) tasks.push_back(graph.emplace([&] { value = increment(value); }));
  graph.linearize(tasks);
  time_chain(state, [&](Int start) {
    value = start;
    executor.run(graph).wait();
    return value;
  });
}

void taskflow_dag(benchmark::State& state, const Dag& dag) {
  tf::Executor executor(threads_of(state));
  tf::Taskflow graph;
  std::vector<Int> values(dag.operands.size() + 1);
  std::vector<tf::Task> tasks;
  tasks.reserve(dag.operands.size());
  for (std::size_t node = 0; node < dag.operands.size(); ++node)
    tasks.push_back(graph.emplace([&, node] { dag.run_node(node, values); }));
  dag.for_each_edge([&](std::size_t from, std::size_t to) { tasks[from].precede(tasks[to]); });
  time_dag(state, dag, [&](Int input) {
    values[0] = input;
    executor.run(graph).wait();
    return values.back();
  });
}

// A subflow for each item: Taskflow's way to run a graph per item of a list.
void taskflow_map(benchmark::State& state) {
  const std::vector<Int> xs = counting(map_items);
  std::vector<Int> ys(map_items);
  tf::Executor executor(threads_of(state));
  tf::Taskflow graph;
  for (std::size_t i = 0; i < map_items; ++i) {
    graph.emplace([&xs, &ys, i](tf::Subflow& item) {
      Int top = 0;
      Int a = 0;
      Int b = 0;
      auto [first, to_left, to_right, last] = item.emplace([&] { top = split(xs[i]); }, [&] { a = left(top); },
                                                           [&] { b = right(top); }, [&] { ys[i] = merge(a, b); });
      first.precede(to_left, to_right);
      last.succeed(to_left, to_right);
      item.join();
    });
  }
  const auto run = [&] {
    executor.run(graph).wait();
    return std::span<const Int>(ys);
  };
  time_map(state, run, [&] { std::ranges::fill(ys, 0); });
}

// A Taskflow holds the state of its one run, so each caller has its own.
void taskflow_requests(benchmark::State& state) {
  tf::Executor executor(threads_of(state));
  time_requests(state, [&](const auto& serve) {
    tf::Taskflow graph;
    Int value = 0;
    Parts parts{};
    auto [first, last] = graph.emplace([&] { value = split(value); }, [&] { value = total(parts); });
    for (std::size_t i = 0; i < request_parts; ++i)
      graph.emplace([&, i] { parts[i] = part(value, i); }).succeed(first).precede(last);
    serve([&](Int input) {
      value = input;
      executor.run(graph).wait();
      return value;
    });
  });
}

// This is one task for each request, with no graph.
void taskflow_bursts(benchmark::State& state) {
  tf::Executor executor(threads_of(state));
  std::vector<std::future<Int>> answers;
  time_bursts(state, [&](Int first) {
    for (Int input = first; input < first + burst_requests; ++input)
      answers.push_back(executor.async([input] { return fused_request(input); }));
    Int sum = 0;
    for (std::future<Int>& answer : answers) sum += answer.get();
    answers.clear();
    return sum;
  });
}

}  // namespace bench
