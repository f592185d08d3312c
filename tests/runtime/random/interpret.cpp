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

// All that an op waits for, its bodies' needs included.
void add_needs(const Op& op, std::set<Variable>& needs) {
  needs.insert(op.arguments.begin(), op.arguments.end());
  needs.insert(op.after.begin(), op.after.end());
  for (const Body& body : op.bodies) {
    needs.insert(body.result);
    for (const Op& inner : body.ops) add_needs(inner, needs);
  }
}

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
    ending.spans.push_back(where.parent + ".test " + where.context);
    return holds(condition);
  }

  Ints run(const Op& op, const Variables& variables, const Where& outer) {
    const Where where = outer.inside(op);
    ending.spans.push_back(where.parent + ' ' + where.context);
    const Ints first = op.arguments.empty() ? Ints() : variables.at(op.arguments.front()).value;
    const Ints last = op.arguments.empty() ? Ints() : variables.at(op.arguments.back()).value;
    try {
      switch (op.kind) {
        case Kind::mix: return {attempt(op, first[0], last[0])};
        case Kind::pause: return {answer_to(first[0])};
        case Kind::spread: return spread(op, first[0]);
        case Kind::sum: return {sum(first, last[0])};
        case Kind::map:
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
    Ints results;
    for (std::size_t i = 0; i < list.size(); ++i) {
      variables[op.item] = {{list[i]}};
      try {
        results.push_back(run_body(op.bodies[0], variables, where.at(i)));
      } catch (const Failed&) {
        if (op.kind == Kind::map) throw;
        results.push_back(-1);
      }
    }
    return results;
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
        throw std::runtime_error("the condition still holds after " + std::to_string(i) +
                                 " iterations; raise max_iterations, or set stop_at_max if that is a normal end");
      }
      carried = {run_body(op.bodies[1], variables, where.at(i))};
    }
  }
};

std::string json(const Op& op, const Ints& value) {
  std::string text;
  for (const Int item : value) text += (text.empty() ? "" : ",") + std::to_string(item);
  return op.gives_list() ? '[' + text + ']' : text;
}

}  // namespace

Ending interpret(const Body& program, Int input) {
  Interpreter interpreter;
  Variables variables{{0, {{input}}}};
  Ending& ending = interpreter.ending;
  ending.error = interpreter.run_all(program, variables, {"g", "main"});
  for (const Op& op : program.ops) {
    const Cell& cell = variables.at(op.value);
    ending.outputs[op.name()] = cell.error.empty() ? json(op, cell.value) : cell.error;
  }
  std::ranges::sort(ending.spans);
  return ending;
}

}  // namespace model
