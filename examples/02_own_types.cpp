// Nodes over your own structs: a Codec for the trace, several outputs, a branch, and an order-only edge.
#include <cellflow/cellflow.hpp>
#include <iostream>
#include <string>
#include <tuple>

struct Order {
  std::string customer;
  double price = 0;
  int quantity = 0;
};

// Optional. Without it an Order still flows through the graph, and the trace shows only its type.
template <>
struct cellflow::Codec<Order> {
  static Value encode(const Order& order) {
    return Map{{"customer", order.customer}, {"price", order.price}, {"quantity", order.quantity}};
  }
  static Order decode(const Value& value) {
    return {value.at("customer").as<std::string>(), value.at("price").as<double>(), value.at("quantity").as<int>()};
  }
};

int main() {
  using cellflow::otherwise;
  using cellflow::when;

  cellflow::Graph g("orders");
  auto order = g.input<Order>("order");
  auto limit = g.input<double>("limit", 100);

  auto [net, tax] =
      g.node("price", [](const Order& o) { return std::tuple{o.price * o.quantity, o.price * o.quantity / 5}; }, order);
  net.named("net");
  tax.named("tax");

  auto large = g.node("large", [](double n, double t, double most) { return n + t > most; }, net, tax, limit);
  auto route = g.branch(
      "route",
      when(large, [&] { return g.node("review", [](const Order& o) { return "review " + o.customer; }, order); }),
      otherwise([] { return "approve"; }));
  g.node("announce", [] { std::cout << "routed\n"; }).after(route);
  g.output("route", route);

  cellflow::Runtime runtime;
  const cellflow::Result result = runtime.run(g.compile(), {{"order", Order{"acme", 45, 2}}});
  std::cout << result.get<std::string>("route") << '\n' << result.state().show();
}
