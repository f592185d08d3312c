// The rules of execution, in the plainest form: one thread, recursion, and a map of variables.
#include <algorithm>
#include <set>

#include "runtime/random/program.hpp"

namespace model {
namespace {

struct Cell {
  Ints value{};  // a number is a list of one
  std::string error{};
};

using Variables = std::map<Variable, Cell>;

struct Failed {
  std::string error;
};

struct Where {
  std::string parent;
  std::string context;

  Where inside(const Op& op) const { return {parent + '.' + op.name(), context}; }
  Where at(std::size_t index) const {
    return {parent, (context == "main" ? "[" : context + ".[") + std::to_string(index) + ']'};
  }
};

class Interpreter {
 public:
  Ending ending;

  // Returns the first failure of a node that ran.
  std::string run_all(const Body& body, Variables& variables, const Where& where) {
    std::string first_failure;
    for (const Op& op : body.ops) {
      Cell cell{.error = failure_before(op, variables)};
      try {
        if (cell.error.empty()) cell.value = run(op, variables, where);
      } catch (const Failed& failed) {
        ending.anything_failed = true;
        cell.error = failed.error;
        if (first_failure.empty()) first_failure = failed.error;
      }
      variables[op.value] = cell;
    }
    return first_failure;
  }

 private:
  static std::string failure_before(const Op& op, const Variables& variables) {
    std::set<Variable> needs;
    add_needs(op, needs);
    for (const auto& [variable, cell] : variables) {
      if (needs.contains(variable) && !cell.error.empty()) return cell.error;
    }
    return "";
  }

  Int run_body(const Body& body, Variables variables, const Where& where) {
    if (std::string error = run_all(body, variables, where); !error.empty()) throw Failed{error};
    return variables.at(body.result).value[0];
  }

  bool test(const Body& body, const Variables& variables, const Where& where) {
    const Int condition = run_body(body, variables, where);
    note_span("test", where);
    return holds(condition);
  }

  Ints run(const Op& op, const Variables& variables, const Where& outer) {
    const Where where = outer.inside(op);
    ending.spans.push_back(where.parent + ' ' + where.context);
    const Ints first = op.arguments.empty() ? Ints() : variables.at(op.arguments.front()).value;
    const Ints last = op.arguments.empty() ? Ints() : variables.at(op.arguments.back()).value;
    ++ending.executions[op.kind];
    ending.takes += op.takes ? 1 : 0;
    try {
      switch (op.kind) {
        case Kind::mix: return {attempt(op, first[0], last[0])};
        case Kind::pause: return {answer_to(first[0])};
        case Kind::spread: return spread(op, first[0]);
        case Kind::sum: return {sum(first, last[0])};
        case Kind::grow: return grown(first, last[0]);
        case Kind::pile: return pile(op, first, variables, where);
        case Kind::call: return {call(op, first[0], op.size, op.size != 0 ? where.at(0) : where)};
        case Kind::stage: return stage(op, first, variables, where);
        case Kind::map:
        case Kind::filter:
        case Kind::flat_map:
        case Kind::collect: return each(op, first, variables, where);
        case Kind::for_each: return fold(op, first, last, variables, where);
        case Kind::repeat: return repeat(op, first, variables, where);
        case Kind::branch: return {run_body(op.bodies[test(op.bodies[0], variables, where) ? 1 : 2], variables, where)};
        case Kind::subgraph: break;
      }
      return {run_body(op.bodies[0], variables, where)};
    } catch (const std::runtime_error& error) {
      throw Failed{where.parent + " at " + where.context + ": " + error.what()};
    }
  }

  Int attempt(const Op& op, Int a, Int b) {
    ++ending.mixes;
    if (op.flaky) ending.anything_failed = true;
    try {
      return mix(op, a, b);
    } catch (const std::runtime_error&) {
      if (!op.falls_back) throw;
      ending.anything_failed = true;
      return a;
    }
  }

  static Int sum(const Ints& list, Int total) {
    for (const Int item : list) total = combine(total, item);
    return total;
  }

  Ints each(const Op& op, const Ints& list, Variables variables, const Where& outer) {
    const Where where{outer.parent + (op.kind == Kind::collect ? ".try" : ""), outer.context};
    if (op.kind == Kind::collect) {
      ending.spans.push_back(where.parent + ' ' + where.context);
      ending.spans.push_back(outer.parent + ".flatten " + where.context);
    }
    for (const Op& inner : op.bodies[0].ops) carried_by_stage_.erase(inner.value);
    Ints results;
    for (std::size_t i = 0; i < list.size(); ++i) {
      variables[op.item] = {{list[i]}};
      try {
        for (const Int result : results_of_item(op, variables, where.at(i))) results.push_back(result);
      } catch (const Failed&) {
        if (op.kind != Kind::collect) throw;
        results.push_back(-1);
      }
    }
    return results;
  }

  Ints results_of_item(const Op& op, const Variables& variables, const Where& where) {
    if (op.kind == Kind::filter) return test(op.bodies[0], variables, where) ? variables.at(op.item).value : Ints();
    const Int number = run_body(op.bodies[0], variables, where);
    if (op.kind != Kind::flat_map) return {number};
    note_span("spread", where);
    return spread(op, number);
  }

  Ints stage(const Op& op, const Ints& start, Variables variables, const Where& where) {
    variables[op.carried] = {carried_by_stage_.try_emplace(op.value, start).first->second};
    return carried_by_stage_[op.value] = {run_body(op.bodies[0], variables, where)};
  }

  Ints pile(const Op& op, Ints list, Variables variables, const Where& where) {
    for (std::size_t i = 0; i < pile_items.size(); ++i) {
      variables[op.item] = {{pile_items[i]}};
      list.push_back(run_body(op.bodies[0], variables, where.at(i)));
      note_span("grow", where.at(i));
    }
    return list;
  }

  Int call(const Op& op, Int input, int depth, const Where& where) {
    const Int number = run_body(op.bodies[0], {{op.item, {{input}}}}, where);
    if (op.size == 0) return number;
    for (const char* name : {"goes_on", "deeper"}) note_span(name, where);
    if (depth == 0) return number;
    for (const char* name : {"deeper.less", "deeper.left", "deeper.right", "deeper.join"}) note_span(name, where);
    const Int left = call(op, number, depth - 1, where.at(1));
    return combine(left, call(op, input, depth - 1, where.at(2)));
  }

  void note_span(const std::string& name, const Where& where) {
    ending.spans.push_back(where.parent + '.' + name + ' ' + where.context);
  }

  Ints fold(const Op& op, const Ints& list, Ints carried, Variables variables, const Where& where) {
    for (std::size_t i = 0; i < list.size(); ++i) {
      variables[op.item] = {{list[i]}};
      variables[op.carried] = {carried};
      carried = {run_body(op.bodies[0], variables, where.at(i))};
    }
    return carried;
  }

  Ints repeat(const Op& op, Ints carried, Variables variables, const Where& where) {
    for (std::size_t i = 0;; ++i) {
      variables[op.carried] = {carried};
      if (!test(op.bodies[0], variables, where.at(i))) return carried;
      if (i == static_cast<std::size_t>(op.size)) {
        if (op.stop_at_max) return carried;
        throw std::runtime_error(
            "the condition still holds after " + std::to_string(i) +
            " iterations; raise max_iterations, or in C++ set stop_at_max if that is a normal end");
      }
      carried = {run_body(op.bodies[1], variables, where.at(i))};
    }
  }

  std::map<Variable, Ints> carried_by_stage_;
};

std::string json(const Op& op, const Ints& value) {
  std::string text;
  for (const Int item : value) text += (text.empty() ? "" : ",") + std::to_string(item);
  return op.gives_list() ? '[' + text + ']' : text;
}

}  // namespace

void add_needs(const Op& op, std::set<Variable>& needs) {
  needs.insert(op.arguments.begin(), op.arguments.end());
  needs.insert(op.after.begin(), op.after.end());
  for (const Body& body : op.bodies) {
    needs.insert(body.result);
    for (const Op& inner : body.ops) add_needs(inner, needs);
  }
}

Ending interpret(const Body& program, Int input) {
  Interpreter interpreter;
  Variables variables{{0, {{input}}}};
  Ending& ending = interpreter.ending;
  ending.error = interpreter.run_all(program, variables, {"g", "main"});
  for (const Op& op : program.ops) {
    if (op.is_taken) continue;
    const Cell& cell = variables.at(op.value);
    ending.outputs[op.name()] = cell.error.empty() ? json(op, cell.value) : cell.error;
  }
  std::ranges::sort(ending.spans);
  return ending;
}

}  // namespace model
