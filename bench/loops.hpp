// Maps whose items work for a given time: over one list, or over rows of very different lengths.
#pragma once

#include <functional>
#include <vector>

#include "workloads.hpp"

namespace bench {

using Rows = std::vector<std::vector<Int>>;

struct Loop {
  static Loop flat(std::size_t items, Int item_ns);

  // The lengths follow a power law, and a tenth of the items cost 7 times as much as the others.
  static Loop ragged(std::size_t rows, Int mean_item_ns);

  Int work(Int item) const { return combine(item, item, !skewed ? rounds : rounds * (item % 10 == 0 ? 35 : 5) / 8); }

  Rows rows;  // one, if it is flat
  Int rounds;
  bool skewed;
};

enum class Tracing : bool { off, spans };

void cellflow_loop(benchmark::State& state, const Loop& loop, Start start, Tracing tracing);
void parallel_for_loop(benchmark::State& state, const Loop& loop);
void serial_loop(benchmark::State& state, const Loop& loop);

// The diamond, over many rows of 1 to 8 items. `run` makes its result anew each time, and keeps it until the next.
Rows short_rows();
void time_short_rows(benchmark::State& state, const std::function<const Rows&()>& run);
void cellflow_short_rows(benchmark::State& state);
void fused_short_rows(benchmark::State& state);

// Declaring, compiling and one run of the diamond, with a new Runtime.
void cellflow_new_map(benchmark::State& state, std::size_t items);

// `run` returns its rows, which stay valid until the next call.
void time_loop(benchmark::State& state, const Loop& loop,
               const std::function<std::span<const std::vector<Int>>()>& run);

}  // namespace bench
