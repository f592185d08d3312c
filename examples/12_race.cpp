// A slow request is hedged with a second one. The first answer wins, and the other request is asked to stop.
#include <cellflow/cellflow.hpp>
#include <chrono>
#include <condition_variable>
#include <iostream>
#include <mutex>
#include <string>

using namespace std::chrono_literals;

// Stands for a server that takes this long to answer.
auto server(std::chrono::milliseconds time) {
  return [time](cellflow::NodeContext& node) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, node.stop_token(), time, [] { return false; });
    return "the answer of " + node.node();
  };
}

int main() {
  cellflow::Graph g("ask");
  auto near = [&] { return g.node("near", server(1min)).blocking(); };
  auto far = [&] { return g.node("far", server(10ms)).blocking(); };
  g.output("answer", g.race("servers", near, cellflow::delayed(50ms, far)));

  std::cout << cellflow::Runtime().run(g.compile()).get<std::string>("answer") << '\n';
}
