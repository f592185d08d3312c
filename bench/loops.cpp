#include "loops.hpp"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <random>

namespace bench {
namespace {

void time_rows(benchmark::State& state, Rows expected, Int (*answer_for)(Int item),
               const std::function<std::span<const std::vector<Int>>()>& run) {
  Int items = 0;
  for (std::vector<Int>& row : expected) {
    for (Int& item : row) item = answer_for(item);
    items += std::ssize(row);
  }
  bool right = true;
  warm_up(run);
  for ([[maybe_unused]] auto pass : state) {
    const std::span<const std::vector<Int>> answer = run();
    state.PauseTiming();
    right = std::ranges::equal(answer, expected) && right;
    state.ResumeTiming();
  }
  conclude(state, right, items);
}

// Each makes its result, as cellflow does.
template <class ForEach>
void time_by_hand(benchmark::State& state, const Loop& loop, ForEach for_each) {
  Rows results;
  time_loop(state, loop, [&] {
    results = Rows(loop.rows.size());
    for_each(results.size(), [&](std::size_t row) {
      const std::vector<Int>& items = loop.rows[row];
      results[row].resize(items.size());
      for_each(items.size(), [&](std::size_t i) { results[row][i] = loop.work(items[i]); });
    });
    return std::span(std::as_const(results));
  });
}

}  // namespace

Loop Loop::flat(std::size_t items, Int item_ns) { return {{counting(items)}, rounds_for(item_ns), false}; }

Loop Loop::ragged(std::size_t rows, Int mean_item_ns) {
  Loop loop{{}, rounds_for(mean_item_ns), true};
  for (std::size_t row = 1; row <= rows; ++row) loop.rows.push_back(counting(10 * rows / row));
  std::ranges::shuffle(loop.rows, std::mt19937_64(1));
  return loop;
}

void time_loop(benchmark::State& state, const Loop& loop,
               const std::function<std::span<const std::vector<Int>>()>& run) {
  time_rows(state, loop.rows, [](Int item) { return combine(item, item, 0); }, run);
}

Rows short_rows() {
  std::mt19937_64 random(1);
  Rows rows(50'000);
  for (std::vector<Int>& row : rows) row = counting(1 + (random() % 8));
  return rows;
}

void time_short_rows(benchmark::State& state, const std::function<const Rows&()>& run) {
  time_rows(
      state, short_rows(), [](Int item) { return ((item + 3) * 5) - ((item + 3) ^ 7); },
      [&] { return std::span(run()); });
}

void parallel_for_loop(benchmark::State& state, const Loop& loop) {
  tbb::task_arena(static_cast<int>(threads_of(state))).execute([&] {
    time_by_hand(state, loop,
                 [](std::size_t size, const auto& body) { tbb::parallel_for(std::size_t{0}, size, body); });
  });
}

void serial_loop(benchmark::State& state, const Loop& loop) {
  time_by_hand(state, loop, [](std::size_t size, const auto& body) {
    for (std::size_t i = 0; i < size; ++i) body(i);
  });
}

}  // namespace bench
