// A durable run saves each node, so after a failure or a crash only the rest runs.
#include <atomic>
#include <cellflow/cellflow.hpp>
#include <functional>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

int main() {
  std::atomic<int> computed = 0;
  bool server_up = false;

  cellflow::Graph g("report");
  auto squares = g.map("each", g.input<std::vector<int>>("xs"), [&](cellflow::Ref<int> x) {
    return g.node("square", [&](int v) { return ++computed, v * v; }, x);
  });
  const auto publish = [&](int total) {
    if (!server_up) throw std::runtime_error("the server is down");
    return "published " + std::to_string(total);
  };
  g.output("receipt", g.node("publish", publish, g.reduce("total", squares, 0, std::plus())));
  const cellflow::Plan plan = g.compile();

  cellflow::Runtime runtime;  // with {.trace = {.path = "runs.db"}}, checkpoints outlive the process
  const cellflow::Result first =
      runtime.run(plan, {{"xs", std::vector{1, 2, 3}}}, {.request_id = "report-1", .durable = true});
  if (!first.ok()) std::cout << "first attempt: " << first.error()->what() << '\n';

  server_up = true;
  std::cout << "second attempt: " << runtime.resume(plan, "report-1").get<std::string>("receipt") << '\n'
            << "squares computed: " << computed << '\n';
}
