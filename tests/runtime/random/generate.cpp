#include <random>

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
  };

  Body body(Visible visible, int depth) {
    Body made;
    for (int count = depth == 0 ? 4 + below(8) : below(5); count > 0; --count) {
      const Op& op = made.ops.emplace_back(node(visible, depth));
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
    auto chosen = static_cast<Kind>(below(depth < 3 ? 9 : 3));
    if (below(3) == 0) chosen = Kind::mix;
    if (pausing_ && depth < 2 && below(8) == 0) chosen = Kind::pause;
    return chosen >= Kind::sum && chosen <= Kind::for_each && visible.lists.empty() ? Kind::spread : chosen;
  }

  Op node(const Visible& visible, int depth) {
    Op op{.kind = kind(visible, depth), .value = next_++};
    if (!visible.nodes.empty() && below(5) == 0) op.after.push_back(recent(visible.nodes));
    Visible inside = visible;
    const auto add_bodies = [&](int count) {
      for (; count > 0; --count) op.bodies.push_back(body(inside, depth + 1));
    };
    if (op.kind >= Kind::sum && op.kind <= Kind::for_each) op.arguments.push_back(recent(visible.lists));
    if (op.kind >= Kind::map && op.kind <= Kind::for_each) inside.numbers.push_back(op.item = next_++);
    if (op.kind == Kind::for_each || op.kind == Kind::repeat) inside.numbers.push_back(op.carried = next_++);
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
      case Kind::sum: op.arguments.push_back(recent(visible.numbers)); break;
      case Kind::for_each: op.arguments.push_back(recent(visible.numbers)); [[fallthrough]];
      case Kind::map:
      case Kind::collect:
      case Kind::subgraph: add_bodies(1); break;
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
