// Iterations pause for a person's answer, and hold no thread while they wait.
#include <cellflow/cellflow.hpp>
#include <iostream>
#include <vector>

int main() {
  cellflow::Graph g("refunds");
  g.output("paid", g.map("each", g.input<std::vector<int>>("amounts"), [&](cellflow::Ref<int> amount) {
    auto approved = g.branch("decide",
                             cellflow::when(g.node(
                                                "large", [](int v) { return v > 100; }, amount),
                                            [&] { return g.pause<bool>("approval", amount); }),
                             cellflow::otherwise([] { return true; }));
    return g.node("pay", [](bool yes, int v) { return yes ? v : 0; }, approved, amount);
  }));
  const cellflow::Plan plan = g.compile();

  cellflow::Runtime runtime;
  const cellflow::Result paused = runtime.run(plan, {{"amounts", std::vector{20, 900, 5000}}});

  std::vector<cellflow::Answer> answers;
  for (const cellflow::Pause& pause : paused.pauses()) {
    std::cout << pause.node << " at " << pause.context << " asks about " << pause.question << '\n';
    answers.emplace_back(pause.node, pause.context, pause.question.as<int>() < 1000);
  }
  std::cout << "paid " << runtime.resume(plan, paused.request_id(), {.answers = answers}).get<cellflow::Value>("paid")
            << '\n';
}
