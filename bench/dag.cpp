#include "dag.hpp"

#include <random>

namespace bench {

Dag Dag::wavefront(std::size_t side, Int node_ns) {
  Dag dag{{}, rounds_for(node_ns)};
  for (std::size_t node = 0; node < side * side; ++node)
    dag.operands.push_back({node < side ? 0 : node - side + 1, node % side == 0 ? 0 : node});
  return dag;
}

// A node takes the one above it, and any other of that layer. A tree then joins the last layer.
Dag Dag::layered(std::size_t layers, std::size_t width, Int node_ns) {
  Dag dag{{width, {0, 0}}, rounds_for(node_ns)};
  std::mt19937_64 random(1);
  for (std::size_t node = width; node < layers * width; ++node) {
    const std::size_t above = node - width + 1;
    dag.operands.push_back({above, above - (node % width) + (random() % width)});
  }
  for (std::size_t next = ((layers - 1) * width) + 1; next < dag.operands.size(); next += 2)
    dag.operands.push_back({next, next + 1});
  return dag;
}

void Dag::for_each_edge(const std::function<void(std::size_t, std::size_t)>& visit) const {
  for (std::size_t node = 0; node < operands.size(); ++node) {
    const auto [first, second] = operands[node];
    if (first != 0) visit(first - 1, node);
    if (second != 0 && second != first) visit(second - 1, node);
  }
}

Int Dag::run_serially(Int input, std::vector<Int>& values) const {
  values[0] = input;
  for (std::size_t node = 0; node < operands.size(); ++node) run_node(node, values);
  return values.back();
}

// Two inputs take turns, so that a node which ran too early or not at all shows.
void time_dag(benchmark::State& state, const Dag& dag, const std::function<Int(Int)>& run) {
  std::vector<Int> values(dag.operands.size() + 1);
  const Dag instant{dag.operands, 0};
  const std::array answers{instant.run_serially(0, values), instant.run_serially(1, values)};
  bool right = true;
  std::size_t runs = 0;
  const auto once = [&] {
    const std::size_t input = ++runs % 2;
    right = run(static_cast<Int>(input)) == answers.at(input) && right;
  };
  warm_up(once);
  for ([[maybe_unused]] auto pass : state) once();
  conclude(state, right, std::ssize(dag.operands));
}

void serial_dag(benchmark::State& state, const Dag& dag) {
  std::vector<Int> values(dag.operands.size() + 1);
  time_dag(state, dag, [&](Int input) { return dag.run_serially(input, values); });
}

}  // namespace bench
