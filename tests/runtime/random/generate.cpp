#include <algorithm>
#include <random>
#include <set>

#include "runtime/random/program.hpp"

namespace model {
namespace {

class Generator {
 public:
  explicit Generator(std::uint64_t seed)
      : random_(seed), failing_(seed % 2 == 1), waiting_(seed % 3 == 0), pausing_(may_pause(seed)) {}

  // What a body can see.
  struct Visible {
    std::vector<Variable> numbers{0};
    std::vector<Variable> lists{};
    std::vector<Variable> nodes{};
    std::vector<Variable> stage_starts{};  // the numbers outside the loop, if this is the body of a parallel one
  };

  Body body(Visible visible, int depth) {
    Body made;
    for (int count = depth == 0 ? 4 + below(8) : below(5); count > 0; --count) {
      Op next = node(visible, depth, made);
      const Op& op = made.ops.emplace_back(std::move(next));
      (op.gives_list() ? visible.lists : visible.numbers).push_back(op.value);
      visible.nodes.push_back(op.value);
    }
    made.result = recent(visible.numbers);
    return made;
  }

 private:
  int below(int bound) { return static_cast<int>(random_() % static_cast<std::uint64_t>(bound)); }

  Variable recent(const std::vector<Variable>& from) {
    const int size = static_cast<int>(from.size());
    return from[static_cast<std::size_t>(std::max(below(size), below(size)))];
  }

  Kind kind(const Visible& visible, int depth) {
    Op op{.kind = static_cast<Kind>(below(depth < 3 ? static_cast<int>(Kind::pause) : 3))};
    if (below(3) == 0) op.kind = Kind::mix;
    if (!visible.stage_starts.empty() && below(4) == 0) op.kind = Kind::stage;
    if (pausing_ && depth < 3 && below(8) == 0) op.kind = Kind::pause;
    return op.reads_list() && visible.lists.empty() ? Kind::spread : op.kind;
  }

  // A list can be taken in the body that makes it. The taker then comes after its other readers, and nothing else sees
  // it.
  static void take_list(Op& op, Visible& visible, Body& around) {
    const Variable list = op.arguments[0];
    const auto source = std::ranges::find(around.ops, list, &Op::value);
    if (source == around.ops.end()) return;
    source->is_taken = true;
    op.takes = true;
    for (const Op& earlier : around.ops) {
      std::set<Variable> needs;
      add_needs(earlier, needs);
      if (needs.contains(list)) op.after.push_back(earlier.value);
    }
    std::erase(visible.lists, list);
    std::erase(visible.nodes, list);
  }

  // Gives the op its item and its carried value, and returns what its bodies can see.
  Visible inside_of(Op& op, const Visible& visible) {
    Visible inside = op.kind == Kind::call ? Visible{.numbers = {}} : visible;
    inside.stage_starts = op.is_parallel_loop() ? visible.numbers : std::vector<Variable>();
    if (op.is_parallel_loop() || op.kind == Kind::for_each || op.kind == Kind::pile || op.kind == Kind::call)
      inside.numbers.push_back(op.item = next_++);
    if (op.kind == Kind::for_each || op.kind == Kind::repeat || op.kind == Kind::stage)
      inside.numbers.push_back(op.carried = next_++);
    return inside;
  }

  Op node(Visible& visible, int depth, Body& around) {
    Op op{.kind = kind(visible, depth), .value = next_++};
    if (!visible.nodes.empty() && below(5) == 0) op.after.push_back(recent(visible.nodes));
    if (op.reads_list()) op.arguments.push_back(recent(visible.lists));
    if (op.reads_list() && op.kind != Kind::sum && below(3) == 0) take_list(op, visible, around);
    const Visible inside = inside_of(op, visible);
    const auto add_bodies = [&](int count) {
      for (; count > 0; --count) op.bodies.push_back(body(inside, depth + 1));
    };
    switch (op.kind) {
      case Kind::mix:
        op.arguments = {recent(visible.numbers), recent(visible.numbers)};
        op.fails_one_in = failing_ && below(4) == 0 ? 2 + below(12) : 0;
        op.busy_us = below(4) == 0 ? below(15) : 0;
        op.style = waiting_ && below(3) == 0 ? static_cast<Style>(1 + below(3)) : Style::plain;
        op.flaky = failing_ && below(10) == 0;
        op.falls_back = op.fails_one_in != 0 && below(4) == 0;
        break;
      case Kind::spread:
        op.arguments = {recent(visible.numbers)};
        op.size = depth == 0 && below(3) == 0 ? 20 : 4;
        break;
      case Kind::grow:
      case Kind::sum: op.arguments.push_back(recent(visible.numbers)); break;
      case Kind::for_each: op.arguments.push_back(recent(visible.numbers)); [[fallthrough]];
      case Kind::map:
      case Kind::collect:
      case Kind::filter:
      case Kind::pile:
      case Kind::subgraph: add_bodies(1); break;
      case Kind::flat_map:
        op.size = 2;
        add_bodies(1);
        break;
      case Kind::call:
        op.arguments = {recent(visible.numbers)};
        op.size = below(3);
        add_bodies(1);
        break;
      case Kind::stage:
        op.arguments = {recent(visible.stage_starts)};
        add_bodies(1);
        break;
      case Kind::repeat:
        op.arguments = {recent(visible.numbers)};
        op.size = below(5);
        op.stop_at_max = !failing_ || below(3) != 0;
        add_bodies(2);
        break;
      case Kind::branch: add_bodies(3); break;
      case Kind::pause: op.arguments = {recent(visible.numbers)}; break;
    }
    return op;
  }

  std::mt19937_64 random_;
  bool failing_;
  bool waiting_;
  bool pausing_;
  Variable next_ = 1;
};

}  // namespace

Body generate(std::uint64_t seed) { return Generator(seed).body({}, 0); }

}  // namespace model
