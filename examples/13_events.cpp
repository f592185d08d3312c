// Each run is given an object for its nodes to read, and a callback that hears of them while they work.
#include <cellflow/cellflow.hpp>
#include <iostream>
#include <string>

struct Customer {
  std::string name;
};

int main() {
  cellflow::Graph g("chat");
  g.node("answer", [](cellflow::NodeContext& node) {
    node.emit_value("Hello,");
    node.emit_value(node.caller_data<Customer>().name);
  });

  auto print = [](const cellflow::NodeEvent& event) {
    if (event.kind == cellflow::NodeEvent::Kind::emitted) std::cout << event.value.as_string() << ' ';
    if (event.kind == cellflow::NodeEvent::Kind::succeeded) std::cout << '(' << event.node << " has finished)\n";
  };
  const cellflow::RunOptions options{.caller_data = Customer{"Ada"}, .on_event = print};
  return cellflow::Runtime().run(g.compile(), {}, options).ok() ? 0 : 1;
}
