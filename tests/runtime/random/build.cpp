#include "runtime/random/program.hpp"
#include "runtime/random/world.hpp"
#include "support/fixture.hpp"

namespace model {
namespace {

using cellflow::carry;
using cellflow::Ref;

class Builder {
 public:
  explicit Builder(World& world) : world_(&world) {}
  cellflow::Plan build(const Body& program) {
    numbers_[0] = g_.input<Int>("input");
    body(program);
    for (const Op& op : program.ops) {
      if (op.is_taken) continue;
      op.gives_list() ? g_.output(op.name(), lists_.at(op.value)) : g_.output(op.name(), numbers_.at(op.value));
    }
    return g_.compile();
  }

 private:
  cellflow::Plan called_plan(const Op& op) {
    const Ref<Int> input = numbers_[op.item] = g_.input<Int>("input");
    const Ref<Int> depth = g_.input<Int>("depth", op.size);
    const Ref<Int> own = body(op.bodies[0]);
    const auto deeper = [&] {
      const auto less = g_.node("less", [](Int levels) { return levels - 1; }, depth);
      const auto left = g_.call<Int>("left", cellflow::itself(), {{"input", own}, {"depth", less}});
      const auto right = g_.call<Int>("right", cellflow::itself(), {{"input", input}, {"depth", less}});
      return g_.node("join", combine, left, right);
    };
    const auto recursion = [&] {
      const auto goes_on = g_.node("goes_on", [](Int levels) { return levels > 0; }, depth);
      return g_.branch("deeper", cellflow::when(goes_on, deeper), cellflow::otherwise([&] { return own; }));
    };
    g_.output("output", op.size != 0 ? recursion() : own);
    return g_.compile();
  }

  Ref<Int> body(const Body& made) {
    for (const Op& op : made.ops) {
      if (op.gives_list()) {
        nodes_[op.value] = lists_[op.value] = list_node(op);
      } else {
        nodes_[op.value] = numbers_[op.value] = number_node(op);
      }
      for (const Variable before : op.after) nodes_[op.value].after(nodes_.at(before));
    }
    return numbers_.at(made.result);
  }

  Ref<bool> test(const Body& made) { return g_.node("test", holds, body(made)); }
  Ref<Int> number(const Op& op, std::size_t argument) { return numbers_.at(op.arguments[argument]); }
  Ref<Ints> list(const Op& op) {
    const Ref<Ints>& ref = lists_.at(op.arguments[0]);
    return op.takes ? Ref<Ints>(ref.take()) : ref;
  }

  Ref<Ints> growing_node(const Op& op) {
    if (op.kind == Kind::grow) {
      return op.takes ? g_.node(op.name(), grown, list(op).take(), number(op, 1))
                      : g_.node(op.name(), grown, list(op), number(op, 1));
    }
    return g_.for_each(op.name(), g_.constant(pile_items), carry(list(op)),
                       [&](const Ref<Int>& item, const Ref<Ints>& pile) {
                         numbers_[op.item] = item;
                         return g_.node("grow", grown, pile.take(), body(op.bodies[0]));
                       });
  }

  Ref<Ints> list_node(const Op& op) {
    const auto each = [&](const Ref<Int>& item) {
      numbers_[op.item] = item;
      return body(op.bodies[0]);
    };
    if (op.kind == Kind::spread) return g_.node(op.name(), [op](Int from) { return spread(op, from); }, number(op, 0));
    if (op.kind == Kind::map) return g_.map(op.name(), list(op), each, {.concurrency = op.value % 4 == 0 ? 2U : 0U});
    if (op.kind == Kind::grow || op.kind == Kind::pile) return growing_node(op);
    if (op.kind == Kind::filter)
      return g_.filter(op.name(), list(op), [&](const Ref<Int>& item) { return g_.node("test", holds, each(item)); });
    if (op.kind == Kind::flat_map) {
      return g_.flat_map(op.name(), list(op), [&](const Ref<Int>& item) {
        return g_.node("spread", [op](Int from) { return spread(op, from); }, each(item));
      });
    }
    const auto flatten = [](const cellflow::Collected<Int>& outcomes) {
      Ints items;
      for (const auto& outcome : outcomes) items.push_back(outcome.ok() ? outcome.value() : -1);
      return items;
    };
    return g_.subgraph(op.name(), [&] { return g_.node("flatten", flatten, g_.map_collect("try", list(op), each)); });
  }

  Ref<Int> mix_node(const Op& op) {
    const auto call = [op, world = world_](cellflow::NodeContext& node, Int a, Int b) {
      world->note_call();
      if (op.flaky && node.attempt() == 1) throw std::runtime_error("a first attempt");
      if (op.busy_us != 0) cellflow::keep_busy(std::chrono::microseconds(op.busy_us));
      return mix(op, a, b);
    };
    if (op.style == Style::plain || op.style == Style::blocking) {
      Ref<Int> node = g_.node(op.name(), call, number(op, 0), number(op, 1));
      return op.style == Style::blocking ? node.blocking() : node;
    }
    const auto start = [call, style = op.style, world = world_](const cellflow::Completion<Int>& done, Int a, Int b) {
      const auto finish = [=] {
        try {
          done(call(done.node_context(), a, b));
        } catch (const std::runtime_error& error) {
          done.fail(error);
        }
      };
      style == Style::completed_later ? world->later(finish) : finish();
    };
    return g_.async_node<Int>(op.name(), start, number(op, 0), number(op, 1));
  }

  Ref<Int> number_node(const Op& op) {
    const auto with_carried = [&](const Ref<Int>& carried, std::size_t position) -> const Body& {
      numbers_[op.carried] = carried;
      return op.bodies[position];
    };
    switch (op.kind) {
      case Kind::mix: {
        Ref<Int> node = mix_node(op);
        if (op.flaky) node.retry({.retries = 1, .backoff = std::chrono::microseconds(op.busy_us)});
        return op.falls_back ? node.fallback(number(op, 0)) : node;
      }
      case Kind::pause: return g_.pause<Int>(op.name(), number(op, 0));
      case Kind::call: return g_.call<Int>(op.name(), Builder(*world_).called_plan(op), {{"input", number(op, 0)}});
      case Kind::stage:
        return g_.in_order(op.name(), carry(number(op, 0)), [&](const Ref<Int>& carried) {
          const Ref<Int> next = body(with_carried(carried, 0));
          return carry(next).yield(next);
        });
      case Kind::sum: return g_.reduce(op.name(), list(op), number(op, 1), combine);
      case Kind::for_each:
        return g_.for_each(op.name(), list(op), carry(number(op, 1)),
                           [&](const Ref<Int>& item, const Ref<Int>& carried) {
                             numbers_[op.item] = item;
                             return body(with_carried(carried, 0));
                           });
      case Kind::repeat:
        return g_.while_loop(
            op.name(), carry(number(op, 0)), [&](const Ref<Int>& carried) { return test(with_carried(carried, 0)); },
            [&](const Ref<Int>& carried) { return body(with_carried(carried, 1)); },
            {.max_iterations = static_cast<std::uint64_t>(op.size), .stop_at_max = op.stop_at_max});
      case Kind::branch:
        return g_.branch(op.name(),
                         cellflow::when([&] { return test(op.bodies[0]); }, [&] { return body(op.bodies[1]); }),
                         cellflow::otherwise([&] { return body(op.bodies[2]); }));
      default: return g_.subgraph(op.name(), [&] { return body(op.bodies[0]); });
    }
  }

  World* world_;
  cellflow::Graph g_{"g"};
  std::map<Variable, Ref<Int>> numbers_;
  std::map<Variable, Ref<Ints>> lists_;
  std::map<Variable, cellflow::Node> nodes_;
};

}  // namespace

void expect_ending(const cellflow::Result& result, const Ending& expected) {
  EXPECT_EQ(result.ok() ? "" : cellflow::error_of(result), expected.error);
  for (const auto& [name, text] : expected.outputs) {
    try {
      EXPECT_EQ(result.get<cellflow::Value>(name).to_json(), text) << name;
    } catch (const cellflow::Failure& failure) {
      EXPECT_EQ(failure.what(), text) << name;
    }
  }
}

cellflow::Plan build(const Body& program, World& world) { return Builder(world).build(program); }

}  // namespace model
