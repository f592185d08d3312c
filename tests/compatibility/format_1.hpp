// The program that wrote format-1.db, as far as its resumes need it. It is never changed.
#pragma once

#include <cellflow/cellflow.hpp>
#include <cellflow/workflow.hpp>
#include <mutex>

namespace shop {

struct Line {
  std::string item;
  std::int64_t cents;
};

}  // namespace shop

template <>
struct cellflow::Codec<shop::Line> {
  static Value encode(const shop::Line& line) { return Map{{"item", line.item}, {"cents", line.cents}}; }
  static shop::Line decode(const Value& value) {
    return {value.at("item").as<std::string>(), value.at("cents").as<std::int64_t>()};
  }
};

namespace shop {

struct Shop {
  using Int = std::int64_t;
  template <class T>
  using Ref = cellflow::Ref<T>;

  Shop() {
    manager.add_rule(cellflow::rules::never_decreases(largest), cellflow::OnViolation::repair);
    manager.add_handler("pay", {"episodic", "workflow"}, [this](const cellflow::Memory& m, Int cents) {
      return m.with_item(paid, cents).with(largest, cents);
    });
  }

  void note(const cellflow::NodeContext& node) {
    const std::lock_guard lock(mutex);
    calls.push_back(node.node() + ' ' + node.context().to_string());
  }

  // It has every kind of node that can be saved, and asks about an order of over 100.00.
  cellflow::Plan checkout() {
    cellflow::Graph g("checkout");
    g.use_memory(manager);
    const auto price = [this](cellflow::NodeContext& node, const Line& line) {
      note(node);
      node.add_tag("priced");
      node.report_usage({.model = "small", .prompt_tokens = 3, .completion_tokens = 1, .cost = 0.25});
      return line.cents >= 0 ? line.cents : throw std::runtime_error("a negative price");
    };
    const auto prices = g.map("each", g.input<std::vector<Line>>("lines"),
                              [&](const Ref<Line>& line) { return g.node("price", price, line); });
    const auto total = g.reduce("total", prices, 0, std::plus());
    const auto count =
        g.for_each("count", prices, cellflow::carry(Int{0}), [&](const Ref<Int>& /*cents*/, const Ref<Int>& so_far) {
          return g.node("more", std::plus(), so_far, g.constant(Int{1}));
        });
    const auto rounded = g.while_loop(
        "round", cellflow::carry(total), [](Int cents) { return cents % 5 != 0; },
        [&](const Ref<Int>& cents) {
          return g.subgraph("step", [&] { return g.node("down", [](Int v) { return v - 1; }, cents); });
        });
    const auto parts = g.node(
        "split", [](Int cents) { return std::tuple{cents > 10'000, static_cast<double>(cents) / 100}; }, rounded);
    g.update("pay", rounded);
    const auto discount = g.branch(
        "route", cellflow::when(std::get<0>(parts), [&] { return g.pause<Int>("discount", std::get<1>(parts)); }),
        cellflow::otherwise([] { return Int{0}; }));
    const auto refund =
        g.node("refund", [this](cellflow::NodeContext& node, Int cents) { return note(node), -cents; }, discount);
    g.update("pay", refund);
    g.output("figures", g.gather("all", std::vector{count, rounded, refund}));
    return g.compile();
  }

  // format-1.yaml, whose second call fails unless it `works`.
  cellflow::Plan greeting(const std::string& folder, bool works) {
    cellflow::WorkflowOptions options;
    options.functions.add("shout", [this, works](cellflow::NodeContext& node, const cellflow::Map& with) {
      note(node);
      return works || with.at("text") != "b" ? with.at("text").as<std::string>() + '!'
                                             : throw std::runtime_error("hoarse");
    });
    return cellflow::Workflow::load(folder + "/format-1.yaml", options).plan();
  }

  cellflow::MemorySchema schema;
  cellflow::Field<std::string> name = schema.add<std::string>("core.name");
  cellflow::Field<std::vector<Int>> paid = schema.add<std::vector<Int>>("episodic.paid");
  cellflow::Field<Int> largest = schema.add<Int>("workflow.largest");
  cellflow::MemoryManager manager{schema};
  std::mutex mutex;
  std::vector<std::string> calls;
};

}  // namespace shop
