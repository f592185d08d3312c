// The program that wrote format-2.db, as far as its resumes need it. It is never changed.
#pragma once

#include <cellflow/cellflow.hpp>
#include <functional>
#include <mutex>

namespace library {

struct Library {
  using Int = std::int64_t;
  using Ints = std::vector<Int>;
  template <class T>
  using Ref = cellflow::Ref<T>;

  Library() {
    manager.add_handler("charge", {"episodic"},
                        [this](const cellflow::Memory& memory, Int cents) { return memory.with_item(fees, cents); });
  }

  // Returns a function for a node, which notes each of its calls and adds `more` to its input.
  auto adding(Int more) {
    return [this, more](cellflow::NodeContext& node, Int number) {
      const std::lock_guard lock(mutex);
      calls.push_back(node.request_id() + ' ' + node.node());
      return number + more;
    };
  }

  // It adds 50 at a time, until there are at least 100.
  cellflow::Plan surcharge() {
    cellflow::Graph g("surcharge");
    const auto cents = g.input<Int>("cents");
    const auto again = [&] {
      return g.call<Int>("again", cellflow::itself(), {{"cents", g.node("add", adding(50), cents)}});
    };
    const auto is_low = g.node("low", [](Int number) { return number < 100; }, cents);
    g.output("cents", g.branch("raise", cellflow::when(is_low, again), cellflow::otherwise([&] { return cents; })));
    return g.compile();
  }

  // It has each kind of node that format 2 added. It sleeps for `seconds`, and then charges the session.
  cellflow::Plan reminders() {
    cellflow::Graph g("reminders");
    g.set_version("spring");
    g.use_memory(manager);
    const auto late = g.filter("late", g.input<Ints>("days"), [&](const Ref<Int>& days) {
      return g.node("test", [](Int number) { return number > 0; }, days);
    });
    const auto doubled = g.flat_map("twice", late, [&](const Ref<Int>& days) {
      return g.node("repeat", [](Int number) { return Ints{number, number}; }, days);
    });
    const auto sums = g.map("each", doubled, [&](const Ref<Int>& days) {
      const auto same = g.batch_node("copy", [](const Ints& all) { return all; }, days);
      return g.in_order("sum", cellflow::carry(Int{0}), [&](const Ref<Int>& before) {
        const auto after = g.node("add", std::plus(), before, same);
        return cellflow::carry(after).yield(after);
      });
    });
    const auto last = g.node("last", [](const Ints& all) { return all.back(); }, sums);
    const auto first = g.race(
        "quickest", [&] { return g.node("near", adding(1), last); },
        cellflow::delayed(std::chrono::hours(1), [&] { return g.node("far", adding(2), last); }));
    const auto cents = g.call<Int>("fee", surcharge(), {{"cents", first}});
    const auto slept = g.sleep("wait", g.input<double>("seconds")).after(cents);
    const auto due = g.node("remind", adding(0), cents).after(slept);
    g.update("charge", due);
    g.output("cents", due);
    return g.compile();
  }

  // It counts in 20 steps, then waits for a clerk and asks a question at once. The clerk answers only if it `works`.
  cellflow::Plan stocktaking(bool works) {
    cellflow::Graph g("stocktaking");
    const auto first = g.input<Int>("first");
    const auto counted =
        g.for_each("shelves", g.constant(Ints(20)), cellflow::carry(first),
                   [&](const Ref<Int>& /*shelf*/, const Ref<Int>& sum) { return g.node("count", adding(1), sum); });
    const auto clerk = [this, works](cellflow::Completion<Int> done, Int number) {
      const std::lock_guard lock(mutex);
      if (works) {
        done(number);
      } else {
        unanswered.push_back(std::move(done));
      }
    };
    const auto checked = g.async_node<Int>("clerk", clerk, counted);
    g.output("total", g.node("total", std::plus(), checked, g.pause<Int>("lent", counted)));
    return g.compile();
  }

  cellflow::MemorySchema schema;
  cellflow::Field<Ints> fees = schema.add<Ints>("episodic.fees");
  cellflow::MemoryManager manager{schema};
  std::mutex mutex;
  std::vector<std::string> calls;
  std::vector<cellflow::Completion<Int>> unanswered;
};

}  // namespace library
