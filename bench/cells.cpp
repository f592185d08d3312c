// Threads read and write the same few integers by key.
#include <oneapi/tbb/concurrent_hash_map.h>

#include <atomic>
#include <cellflow/state.hpp>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "workloads.hpp"

namespace bench {
namespace {

constexpr Int keys = 64;
constexpr Int operations = 400'000;

// Every value of a key leaves that key as its remainder, so a read of anything else shows.
template <class Get, class Set>
void time_operations(benchmark::State& state, Int writes_in_100, Get get, Set set) {
  for (Int key = 0; key < keys; ++key) set(key, key);
  std::atomic<bool> right = true;
  const auto work = [&](std::uint64_t random) {
    for (Int i = 0; i < operations / state.range(0); ++i) {
      random = (random * 6364136223846793005U) + 1442695040888963407U;
      const auto key = static_cast<Int>(random >> 58U);
      if (static_cast<Int>((random >> 32U) % 100) < writes_in_100) {
        set(key, key + (i * keys));
      } else if (get(key) % keys != key) {
        right = false;
      }
    }
  };
  for ([[maybe_unused]] auto pass : state) {
    std::vector<std::jthread> threads;
    while (threads.size() < threads_of(state)) threads.emplace_back(work, threads.size());
  }
  conclude(state, right, operations);
}

}  // namespace

void cellflow_cells(benchmark::State& state, Int writes_in_100) {
  cellflow::Schema schema("cells");
  for (Int key = 0; key < keys; ++key) schema.add("cells", std::to_string(key));
  const cellflow::State shared(schema);
  std::vector<cellflow::Cell> cells;
  while (cells.size() < keys) cells.push_back(shared.cell(cells.size()));
  time_operations(
      state, writes_in_100, [&](Int key) { return cells[static_cast<std::size_t>(key)].get().value_or(-1).as<Int>(); },
      [&](Int key, Int value) { cells[static_cast<std::size_t>(key)].set(value); });
}

void locked_map_cells(benchmark::State& state, Int writes_in_100) {
  std::mutex mutex;
  std::unordered_map<Int, Int> map;
  const auto get = [&](Int key) {
    const std::lock_guard lock(mutex);
    return map.at(key);
  };
  time_operations(state, writes_in_100, get, [&](Int key, Int value) {
    const std::lock_guard lock(mutex);
    map[key] = value;
  });
}

void concurrent_map_cells(benchmark::State& state, Int writes_in_100) {
  using Table = tbb::concurrent_hash_map<Int, Int>;
  Table map;
  const auto get = [&](Int key) {
    Table::const_accessor entry;
    return map.find(entry, key) ? entry->second : -1;
  };
  time_operations(state, writes_in_100, get, [&](Int key, Int value) {
    Table::accessor entry;
    map.insert(entry, key);
    entry->second = value;
  });
}

}  // namespace bench
