// Graphs in which each node takes two earlier values, and works for a given time.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "workloads.hpp"

namespace bench {

// Value 0 is the input, and node i gives value i + 1. The last is the answer.
struct Dag {
  static Dag wavefront(std::size_t side, Int node_ns);
  static Dag layered(std::size_t layers, std::size_t width, Int node_ns);

  // For systems whose edges carry no data.
  void run_node(std::size_t node, std::vector<Int>& values) const {
    values[node + 1] = combine(values[operands[node][0]], values[operands[node][1]], rounds);
  }

  // Each edge between two nodes, once.
  void for_each_edge(const std::function<void(std::size_t from, std::size_t to)>& visit) const;

  Int run_serially(Int input, std::vector<Int>& values) const;

  std::vector<std::array<std::size_t, 2>> operands;
  Int rounds;
};

void time_dag(benchmark::State& state, const Dag& dag, const std::function<Int(Int input)>& run);

void cellflow_dag(benchmark::State& state, const Dag& dag, Start start);
void flow_graph_dag(benchmark::State& state, const Dag& dag);
void flow_graph_task_dag(benchmark::State& state, const Dag& dag);
void taskflow_dag(benchmark::State& state, const Dag& dag);
void openmp_dag(benchmark::State& state, const Dag& dag);
void serial_dag(benchmark::State& state, const Dag& dag);

// Declaring, compiling and one run, with a new Runtime.
void cellflow_new_dag(benchmark::State& state, const Dag& dag);

}  // namespace bench
