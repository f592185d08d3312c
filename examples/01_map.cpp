// A parallel map whose body is two nodes, traced into runs.db.
#include <cellflow/cellflow.hpp>
#include <cstdint>
#include <iostream>
#include <vector>

int main() {
  using Int = std::int64_t;
  cellflow::Graph g("totals");
  auto xs = g.input<std::vector<Int>>("xs");
  auto factor = g.input<Int>("factor");
  auto ys = g.map("each", xs, [&](cellflow::Ref<Int> x) {
    auto scaled = g.node("scale", [](Int v, Int k) { return v * k; }, x, factor);
    return g.node("shift", [](Int v) { return v + 1; }, scaled);
  });
  g.output("ys", ys);

  cellflow::Runtime runtime({.trace = {.path = "runs.db"}});
  cellflow::Result result = runtime.run(g.compile(), {{"xs", std::vector<Int>{1, 2, 3}}, {"factor", 10}});
  for (Int y : result.get<std::vector<Int>>("ys")) std::cout << y << '\n';
}
