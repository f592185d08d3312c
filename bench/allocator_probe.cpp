// Runs that allocate much: each maps a few strings to longer ones. It is linked with mimalloc, and without.
#include <cellflow/cellflow.hpp>
#include <iostream>
#include <thread>

int main(int argc, char** argv) {
  using Texts = std::vector<std::string>;
  cellflow::Graph g("greet");
  g.output("greetings", g.map("each", g.input<Texts>("names"), [&](const cellflow::Ref<std::string>& name) {
    return g.node("greet", [](const std::string& text) { return "good morning, dear " + text; }, name);
  }));
  const cellflow::Plan plan = g.compile();
  cellflow::Runtime runtime;
  std::vector<std::size_t> right(runtime.threads());
  const std::size_t runs = argc > 1 ? std::stoul(argv[1]) : 0;
  const auto call = [&](std::size_t caller) {
    std::size_t count = 0;
    for (std::size_t run = caller; run < runs; run += right.size()) {
      const cellflow::Result result =
          runtime.run(plan, {{"names", Texts(8, "colleague number " + std::to_string(run))}});
      count += result.get<Texts>("greetings").at(7).ends_with(std::to_string(run)) ? 1U : 0U;
    }
    right[caller] = count;
  };
  {
    std::vector<std::jthread> callers;
    while (callers.size() < right.size()) callers.emplace_back(call, callers.size());
  }
  std::size_t all = 0;
  for (const std::size_t count : right) all += count;
  return all == runs ? 0 : 1;
}
