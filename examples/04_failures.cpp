// A failure names its node and context. map() fails with the first one; map_collect() keeps going.
#include <cellflow/cellflow.hpp>
#include <iostream>
#include <stdexcept>
#include <vector>

int main() {
  cellflow::Graph g("shares");
  auto people = g.input<std::vector<int>>("people");
  const auto share = [&](cellflow::Ref<int> count) {
    return g.node("divide", [](int n) { return n != 0 ? 60 / n : throw std::domain_error("division by zero"); }, count);
  };
  g.map("strict", people, share);
  g.output("lenient", g.map_collect("lenient", people, share));

  cellflow::Runtime runtime;
  const cellflow::Result result = runtime.run(g.compile(), {{"people", std::vector{2, 0, 5}}});
  if (!result.ok()) std::cout << "the run failed: " << result.error()->what() << '\n';

  // What does not depend on the failed node has its value all the same.
  for (const cellflow::Outcome<int>& outcome : result.get<cellflow::Collected<int>>("lenient")) {
    std::cout << (outcome.ok() ? std::to_string(outcome.value()) : outcome.error()->what()) << '\n';
  }
}
