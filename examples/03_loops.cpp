// Loops nest: a while loop inside a parallel map, then a running total and a reduce over its results.
#include <algorithm>
#include <cellflow/cellflow.hpp>
#include <functional>
#include <iostream>
#include <vector>

int main() {
  using cellflow::carry;
  using cellflow::Ref;

  cellflow::Graph g("collatz");
  auto steps = g.map("each", g.input<std::vector<int>>("starts"), [&](Ref<int> start) {
    auto [last, count] = g.while_loop(
        "walk", carry(start, 0), [](int n, int /*count*/) { return n != 1; },
        [&](Ref<int> n, Ref<int> so_far) {
          return carry(g.node(
                           "next", [](int v) { return v % 2 == 0 ? v / 2 : (3 * v) + 1; }, n),
                       g.node("count", [](int c) { return c + 1; }, so_far));
        });
    return count;
  });
  auto [totals, sum] = g.for_each("running", steps, carry(0), [&](Ref<int> count, Ref<int> total) {
    auto next = g.node("add", std::plus(), total, count);
    return carry(next).yield(next);
  });
  g.output("totals", totals);
  g.output("longest", g.reduce("longest", steps, 0, [](int a, int b) { return std::max(a, b); }));

  cellflow::Runtime runtime;
  const cellflow::Result result = runtime.run(g.compile(), {{"starts", std::vector{6, 7, 27}}});
  std::cout << "totals " << result.get<cellflow::Value>("totals") << ", longest " << result.get<int>("longest") << '\n';
}
