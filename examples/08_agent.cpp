// A small agent loop over all five layers of memory. It has no model: its one tool adds numbers, and it remembers
// the sums from one run of its session to the next.
#include <cellflow/cellflow.hpp>
#include <iostream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace {

using cellflow::Field;
using cellflow::Memory;
using Text = std::string;

// Definitions only.
struct Fields {
  cellflow::MemorySchema schema;
  Field<Text> name = schema.add<Text>("core.name");
  Field<std::map<Text, int>> sums = schema.add<std::map<Text, int>>("semantic.sums");
  Field<std::vector<Text>> events = schema.add<std::vector<Text>>("episodic.events");
  Field<Text> stage = schema.add<Text>("workflow.stage", "idle");
  Field<int> tool_calls = schema.add<int>("workflow.tool_calls");
  Field<Text> question = schema.add<Text>("working.question");
  Field<Text> reply = schema.add<Text>("working.reply");
};

cellflow::MemoryManager make_manager(const Fields& f) {
  cellflow::MemoryManager manager(f.schema);
  manager.add_rule(cellflow::rules::never_decreases(f.tool_calls), cellflow::OnViolation::reject);
  manager.add_handler("listen", {"workflow", "working"}, [f](const Memory& m, const Text& question) {
    return m.with(f.question, question).with(f.stage, m.get(f.sums).contains(question) ? "recall" : "calculate");
  });
  manager.add_handler("calculate", {"semantic", "workflow"}, [f](const Memory& m, int sum) {
    auto sums = m.get(f.sums);
    sums[m.get(f.question)] = sum;
    return m.with(f.sums, sums).with(f.tool_calls, m.get(f.tool_calls) + 1).with(f.stage, "answer");
  });
  manager.add_handler("answer", {"episodic", "workflow", "working"}, [f](const Memory& m, const Text& reply) {
    return m.with(f.reply, reply).with_item(f.events, reply).with(f.stage, "idle");
  });
  return manager;
}

int add_up(const Text& question) {
  std::istringstream words(question);
  int sum = 0;
  for (Text word; words >> word;) sum += word == "+" ? 0 : std::stoi(word);
  return sum;
}

cellflow::Plan make_plan(const Fields& f, const cellflow::MemoryManager& manager) {
  cellflow::Graph g("agent");
  g.use_memory(manager);
  g.update("listen", g.input<Text>("question"));

  const auto is_busy = [f](const Memory& m) { return m.get(f.stage) != "idle"; };
  const auto needs_tool = [f](const Memory& m) { return m.get(f.stage) == "calculate"; };
  const auto calculate = [f](const Memory& m) { return add_up(m.get(f.question)); };
  const auto answer = [f](const Memory& m) {
    const Text question = m.get(f.question);
    return m.get(f.name) + ": " + question + " = " + std::to_string(m.get(f.sums).at(question)) +
           (m.get(f.stage) == "recall" ? " (remembered)" : "");
  };

  // The loop and the branch carry the memory by themselves.
  g.while_loop(
      "think", cellflow::carry(), [&] { return g.node("busy", is_busy, g.memory()); },
      [&] {
        g.branch("act",
                 cellflow::when(g.node("needs_tool", needs_tool, g.memory()),
                                [&] { g.update(g.node("calculate", calculate, g.memory())); }),
                 cellflow::otherwise([&] { g.update(g.node("answer", answer, g.memory())); }));
      });
  return g.compile();
}

}  // namespace

int main() {
  const Fields f;
  const cellflow::MemoryManager manager = make_manager(f);
  const cellflow::Plan plan = make_plan(f, manager);

  cellflow::Runtime runtime;
  cellflow::Session session = runtime.session("chat", manager);
  session.start(manager.initial({{"core.name", "Ada"}}));
  for (int i = 0; i < 2; ++i) {
    std::cout << runtime.run(plan, {{"question", "2 + 3"}}, {.session_id = "chat"}).memory().get(f.reply) << '\n';
  }
  for (const cellflow::SessionVersion& version : session.history(2)) {
    for (const Text& field : version.changed) std::cout << "version " << version.number << " changed " << field << '\n';
  }
}
