// The limit: the same calls written by hand, with no graph.
#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>

#include "loops.hpp"
#include "workloads.hpp"

namespace bench {

void fused_chain(benchmark::State& state) {
  time_chain(state, [](Int value) {
    for (Int i = 0; i < chain_nodes; ++i) value = increment(value);
    return value;
  });
}

void fused_map(benchmark::State& state) {
  const std::vector<Int> xs = counting(map_items);
  std::vector<Int> ys(map_items);
  tbb::task_arena arena(static_cast<int>(threads_of(state)));
  const auto each = [&](const tbb::blocked_range<std::size_t>& range) {
    for (std::size_t i = range.begin(); i != range.end(); ++i) {
      const Int top = split(xs[i]);
      ys[i] = merge(left(top), right(top));
    }
  };
  const auto run = [&] {
    arena.execute([&] { tbb::parallel_for(tbb::blocked_range<std::size_t>(0, map_items), each); });
    return std::span<const Int>(ys);
  };
  time_map(state, run, [&] { std::ranges::fill(ys, 0); });
}

void fused_short_rows(benchmark::State& state) {
  const Rows rows = short_rows();
  Rows kept;
  tbb::task_arena arena(static_cast<int>(threads_of(state)));
  time_short_rows(state, [&]() -> const Rows& {
    Rows results(rows.size());
    const auto each = [&](const tbb::blocked_range<std::size_t>& range) {
      for (std::size_t row = range.begin(); row != range.end(); ++row) {
        results[row].resize(rows[row].size());
        std::ranges::transform(rows[row], results[row].begin(), [](Int item) {
          const Int top = split(item);
          return merge(left(top), right(top));
        });
      }
    };
    arena.execute([&] { tbb::parallel_for(tbb::blocked_range<std::size_t>(0, rows.size()), each); });
    kept = std::move(results);
    return kept;
  });
}

void fused_requests(benchmark::State& state) {
  time_requests(state, [](const auto& serve) { serve([](Int input) { return fused_request(input); }); });
}

}  // namespace bench
