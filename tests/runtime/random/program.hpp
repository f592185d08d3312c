// Random workflows as plain data, with two ways to run one: a small serial interpreter, and cellflow.
#pragma once

#include <cellflow/plan.hpp>
#include <cellflow/result.hpp>
#include <cstdint>
#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

namespace model {

using Int = std::int64_t;
using Ints = std::vector<Int>;

// Variables are numbered. 0 is the input, and every other is a node's value or a loop's own.
using Variable = int;

enum class Kind : std::uint8_t {
  mix,       // two numbers to a number; it may be slow, and may fail
  spread,    // a number to a list of up to `size`
  sum,       // a reduce
  map,       // a list to a list
  collect,   // the same, with -1 for a failed iteration
  for_each,  // a list and a start to the last carried number
  repeat,    // a while loop of at most `size` iterations; its first body's number is the condition
  branch,    // a condition's body, and two arms
  subgraph,
  filter,    // a list to those items whose body's number holds()
  flat_map,  // a list to the spread() of each body's number
  grow,      // a list and a number to a longer list
  pile,      // a for_each of two iterations, which carries a list and appends its body's number
  call,      // a number to a number, through a plan of its own; with a `size`, that plan calls itself twice, so deep
  pause,     // asks a number, and gives answer_to() of it
  stage,     // in_order(), which carries and yields its body's number
};

// How a mix is called.
enum class Style : std::uint8_t { plain, blocking, completed_at_once, completed_later };

struct Op;

struct Body {
  std::vector<Op> ops;
  Variable result = 0;
};

struct Op {
  Kind kind = Kind::mix;
  Variable value = 0;
  std::vector<Variable> arguments{};
  std::vector<Variable> after{};  // order-only edges, to earlier nodes
  std::vector<Body> bodies{};
  Variable item = 0;
  Variable carried = 0;
  int size = 0;
  int fails_one_in = 0;  // 0 means never
  int busy_us = 0;
  bool stop_at_max = false;
  Style style = Style::plain;
  bool flaky = false;       // its first attempt fails, and it has a retry
  bool falls_back = false;  // to its first argument
  bool takes = false;       // its first argument, which is a list
  bool is_taken = false;

  std::string name() const { return "n" + std::to_string(value); }
  bool is_parallel_loop() const {
    return kind == Kind::map || kind == Kind::collect || kind == Kind::filter || kind == Kind::flat_map;
  }
  bool gives_list() const {
    return is_parallel_loop() || kind == Kind::spread || kind == Kind::grow || kind == Kind::pile;
  }
  bool reads_list() const {
    return (gives_list() && kind != Kind::spread) || kind == Kind::sum || kind == Kind::for_each;
  }
};

// All that an op waits for, its bodies' needs included.
void add_needs(const Op& op, std::set<Variable>& needs);

inline const Ints pile_items{5, 8};

// Only odd seeds have failures, and only every tenth has pauses.
Body generate(std::uint64_t seed);
inline bool may_pause(std::uint64_t seed) { return seed % 10 == 8; }

// The functions of the nodes, the same for both sides.
inline Int mix(const Op& op, Int a, Int b) {
  const Int mixed = ((a * 31) + (b * 17) + op.value + 1'000) % 1'000'003;
  if (op.fails_one_in != 0 && mixed % op.fails_one_in == 0) throw std::runtime_error("bad " + std::to_string(mixed));
  return mixed;
}

inline Ints spread(const Op& op, Int from) {
  Ints list;
  for (Int i = 0; i < (from + 1'000) % (op.size + 1); ++i) list.push_back(from + i + 1);
  return list;
}

// Associative and not commutative, so that a reduce which changes the order shows. A number stands for the function
// x -> ax + b modulo 997, and this composes two. The offsets keep small and negative numbers in range.
inline Int combine(Int first, Int second) {
  const auto factor = [](Int number) { return ((number + 997'000) / 997) % 997; };
  const auto offset = [](Int number) { return (number + 997'000) % 997; };
  const Int a = factor(first) * factor(second) % 997;
  return (((a + 997 - 3) % 997) * 997) + (((offset(first) * factor(second)) + offset(second)) % 997);
}

inline Ints grown(Ints list, Int number) {
  list.push_back(number);
  return list;
}

inline bool holds(Int condition) { return condition % 3 != 0; }

inline Int answer_to(Int question) { return (question + 1) / 2; }

// What a run comes to. An output is its value as JSON, or its failure.
struct Ending {
  std::map<std::string, std::string> outputs;
  std::string error;
  std::vector<std::string> spans;  // "node context", sorted; comparable only if nothing failed
  bool anything_failed = false;
  std::size_t mixes = 0;
  std::map<Kind, std::size_t> executions;
  std::size_t takes = 0;
};

Ending interpret(const Body& program, Int input);

class World;

// Every node at the top is an output, unless it is taken. The world must outlive every Runtime that runs the plan.
cellflow::Plan build(const Body& program, World& world);

void expect_ending(const cellflow::Result& result, const Ending& expected);

}  // namespace model
