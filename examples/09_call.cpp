// A plan runs inside another, and a plan calls itself.
#include <cellflow/cellflow.hpp>
#include <functional>
#include <iostream>
#include <vector>

cellflow::Plan fibonacci() {
  cellflow::Graph g("fibonacci");
  auto n = g.input<int>("n");
  auto sum_of_the_two_before = [&] {
    auto one_less = g.node("one_less", [](int v) { return v - 1; }, n);
    auto two_less = g.node("two_less", [](int v) { return v - 2; }, n);
    auto left = g.call<int>("left", cellflow::itself(), {{"n", one_less}});
    auto right = g.call<int>("right", cellflow::itself(), {{"n", two_less}});
    return g.node("add", std::plus(), left, right);
  };
  auto is_large = g.node("is_large", [](int v) { return v >= 2; }, n);
  g.output("number",
           g.branch("step", cellflow::when(is_large, sum_of_the_two_before), cellflow::otherwise([&] { return n; })));
  return g.compile();
}

int main() {
  cellflow::Graph g("table");
  g.output("numbers", g.map("each", g.input<std::vector<int>>("ns"),
                            [&](cellflow::Ref<int> n) { return g.call<int>("fibonacci", fibonacci(), {{"n", n}}); }));
  const cellflow::Plan plan = g.compile();

  cellflow::Runtime runtime;
  std::cout << runtime.run(plan, {{"ns", std::vector{1, 10, 20}}}).get<cellflow::Value>("numbers") << '\n';
  std::cout << plan.to_mermaid();
}
