#include "composition.hpp"

#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task_arena.h>

#include <cellflow/cellflow.hpp>
#include <cstddef>
#include <string>
#include <utility>

namespace bench {
namespace {

constexpr std::size_t pipeline_items = 10'000;

void time_pipeline(benchmark::State& state, const std::function<std::vector<Int>()>& run) {
  std::vector<Int> expected;
  Int carried = 0;
  for (const Int item : counting(pipeline_items)) {
    carried = combine(carried, combine(item, 1, 0), 0);
    expected.push_back(combine(carried, 2, 0));
  }
  warm_up(run);
  bool right = true;
  for ([[maybe_unused]] auto pass : state) right = run() == expected && right;
  conclude(state, right, pipeline_items);
}

// Counts how often it has been copied on its way.
struct LargeBuffer {
  LargeBuffer() : bytes(std::size_t{32} << 20U) {}
  LargeBuffer(const LargeBuffer& other) : bytes(other.bytes), copies(other.copies + 1) {}
  LargeBuffer(LargeBuffer&&) noexcept = default;
  LargeBuffer& operator=(const LargeBuffer&) = delete;
  LargeBuffer& operator=(LargeBuffer&&) = delete;
  ~LargeBuffer() = default;

  std::vector<char> bytes;
  int copies = 0;
};

}  // namespace

void time_fibonacci(benchmark::State& state, const std::function<Int(Int n)>& run) {
  Int number = 0;
  Int next = 1;
  for (Int i = 0; i < fibonacci_input; ++i) number = std::exchange(next, number + next);
  bool right = run(fibonacci_input) == number;
  for ([[maybe_unused]] auto pass : state) right = run(fibonacci_input) == number && right;
  conclude(state, right, (2 * next) - 1);
}

void cellflow_fibonacci(benchmark::State& state) {
  cellflow::Graph g("fibonacci");
  const auto n = g.input<Int>("n");
  const auto both = [&] {
    const auto left =
        g.call<Int>("left", cellflow::itself(), {{"n", g.node("one_less", [](Int v) { return v - 1; }, n)}});
    const auto right =
        g.call<Int>("right", cellflow::itself(), {{"n", g.node("two_less", [](Int v) { return v - 2; }, n)}});
    return g.node("add", std::plus(), left, right);
  };
  const auto is_large = g.node("is_large", [](Int v) { return v >= 2; }, n);
  g.output("number", g.branch("step", cellflow::when(is_large, both), cellflow::otherwise([&] { return n; })));
  const cellflow::Plan plan = g.compile();
  cellflow::Runtime runtime({.threads = threads_of(state)});
  time_fibonacci(state, [&](Int input) { return runtime.run(plan, {{"n", input}}).get<Int>("number"); });
}

void cellflow_pipeline(benchmark::State& state, Int stage_ns) {
  const auto work = [rounds = rounds_for(stage_ns)](Int first, Int second) { return combine(first, second, rounds); };
  cellflow::Graph g("pipeline");
  g.output("results", g.map("each", g.constant(counting(pipeline_items)), [&](const cellflow::Ref<Int>& item) {
    const auto first = g.node("first", work, item, g.constant(Int{1}));
    const auto second = g.in_order("serial", cellflow::carry(Int{0}), [&](const cellflow::Ref<Int>& carried) {
      const auto next = g.node("second", work, carried, first);
      return cellflow::carry(next).yield(next);
    });
    return g.node("third", work, second, g.constant(Int{2}));
  }));
  const cellflow::Plan plan = g.compile();
  cellflow::Runtime runtime({.threads = threads_of(state)});
  time_pipeline(state, [&] { return runtime.run(plan).get<std::vector<Int>>("results"); });
}

// The first filter only hands out the indices, since the order of the items is that of a serial filter.
void tbb_pipeline(benchmark::State& state, Int stage_ns) {
  using Item = std::pair<std::size_t, Int>;
  const Int rounds = rounds_for(stage_ns);
  tbb::task_arena arena(static_cast<int>(threads_of(state)));
  time_pipeline(state, [&] {
    std::vector<Int> results(pipeline_items);
    std::size_t next = 0;
    Int carried = 0;
    const auto hand_out = [&](tbb::flow_control& flow) {
      if (next == pipeline_items) flow.stop();
      return next++;
    };
    const auto first = [&](std::size_t index) { return Item(index, combine(static_cast<Int>(index), 1, rounds)); };
    const auto second = [&](Item item) {
      carried = combine(carried, item.second, rounds);
      return Item(item.first, carried);
    };
    const auto third = [&](Item item) { results[item.first] = combine(item.second, 2, rounds); };
    arena.execute([&] {
      tbb::parallel_pipeline(4 * threads_of(state),
                             tbb::make_filter<void, std::size_t>(tbb::filter_mode::serial_in_order, hand_out) &
                                 tbb::make_filter<std::size_t, Item>(tbb::filter_mode::parallel, first) &
                                 tbb::make_filter<Item, Item>(tbb::filter_mode::serial_in_order, second) &
                                 tbb::make_filter<Item, void>(tbb::filter_mode::parallel, third));
    });
    return results;
  });
}

// The answer counts as wrong if a buffer that was taken has been copied even once.
void cellflow_buffer(benchmark::State& state, Passing passing) {
  constexpr int stages = 20;
  const auto change = [](LargeBuffer buffer) {
    ++buffer.bytes[0];
    return buffer;
  };
  cellflow::Graph g("buffer");
  auto buffer = g.node("make", [] { return LargeBuffer(); });
  for (int stage = 0; stage < stages; ++stage) {
    const std::string name = "stage" + std::to_string(stage);
    buffer = passing == Passing::taken ? g.node(name, change, buffer.take()) : g.node(name, change, buffer);
  }
  g.output("buffer", buffer);
  const cellflow::Plan plan = g.compile();
  cellflow::Runtime runtime({.threads = threads_of(state)});
  bool right = true;
  for ([[maybe_unused]] auto pass : state) {
    const cellflow::Result result = runtime.run(plan);
    const auto& last = result.get<LargeBuffer>("buffer");
    right = right && last.bytes[0] == stages && last.copies == (passing == Passing::taken ? 0 : stages);
  }
  conclude(state, right, 1);
}

}  // namespace bench
