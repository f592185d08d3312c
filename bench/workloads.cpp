#include "workloads.hpp"

#include <sqlite3.h>

#include <algorithm>
#include <atomic>
#include <barrier>
#include <cstdlib>
#include <numeric>
#include <stdexcept>
#include <thread>

namespace bench {

void warm_up(const std::function<void()>& run) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(10);
  do {
    run();
  } while (std::chrono::steady_clock::now() < end);
}

void conclude(benchmark::State& state, bool right, Int units) {
  if (!right) state.SkipWithError("wrong answer");
  state.counters["units"] = static_cast<double>(units);
}

std::vector<Int> counting(std::size_t size) {
  std::vector<Int> numbers(size);
  std::iota(numbers.begin(), numbers.end(), Int{0});
  return numbers;
}

void time_chain(benchmark::State& state, const std::function<Int(Int start)>& run) {
  bool right = run(0) == chain_nodes;
  Int start = 0;
  for ([[maybe_unused]] auto pass : state) {
    ++start;
    right = run(start) == start + chain_nodes && right;
  }
  conclude(state, right, chain_nodes);
}

void time_map(benchmark::State& state, const std::function<std::span<const Int>()>& run,
              const std::function<void()>& forget) {
  std::vector<Int> expected = counting(map_items);
  for (Int& item : expected) item = ((item + 3) * 5) - ((item + 3) ^ 7);
  bool right = std::ranges::equal(run(), expected);
  forget();
  for ([[maybe_unused]] auto pass : state) {
    const std::span<const Int> answer = run();
    state.PauseTiming();
    right = std::ranges::equal(answer, expected) && right;
    forget();
    state.ResumeTiming();
  }
  conclude(state, right, map_items);
}

void time_requests(benchmark::State& state,
                   const std::function<void(const std::function<void(const Request&)>&)>& caller) {
  std::barrier round(request_callers + 1);
  std::atomic<bool> right = true;
  const auto serve = [&](const Request& request) {
    for (benchmark::IterationCount pass = 0; pass <= state.max_iterations; ++pass) {
      round.arrive_and_wait();
      for (Int input = 0; input < requests_per_caller; ++input) {
        if (request(input) != request_answer(input)) right = false;
      }
      round.arrive_and_wait();
    }
  };
  const auto one_pass = [&] {
    round.arrive_and_wait();
    round.arrive_and_wait();
  };
  std::array<std::jthread, request_callers> callers;
  for (std::jthread& thread : callers) thread = std::jthread(caller, serve);
  one_pass();
  for ([[maybe_unused]] auto pass : state) one_pass();
  conclude(state, right, request_callers * requests_per_caller);
}

void time_bursts(benchmark::State& state, const std::function<Int(Int first)>& burst) {
  bool right = true;
  Int first = 0;
  const auto once = [&] {
    ++first;
    const Int sum = burst_requests * (request_answer(first) + request_answer(first + burst_requests - 1)) / 2;
    right = burst(first) == sum && right;
  };
  warm_up(once);
  for ([[maybe_unused]] auto pass : state) once();
  conclude(state, right, burst_requests);
}

void time_trace(benchmark::State& state, const std::function<void()>& run, const std::function<Int()>& count) {
  run();
  for ([[maybe_unused]] auto pass : state) run();
  conclude(state, count() == (state.iterations() + 1) * trace_spans, trace_spans);
}

void time_counter(benchmark::State& state, const ScratchFile& file, const std::function<Int()>& run,
                  const std::function<Int()>& saved) {
  bool right = run() == counter_steps;
  for ([[maybe_unused]] auto pass : state) right = run() == counter_steps && right;
  const Int steps = (state.iterations() + 1) * counter_steps;
  const Int bytes = file.query("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size");
  state.counters["bytes"] = static_cast<double>(bytes) / static_cast<double>(steps);
  conclude(state, right && saved() == steps, counter_steps);
}

void time_durable_steps(benchmark::State& state, DurableSteps work, const std::function<Int()>& run,
                        const std::function<Int()>& saved) {
  bool right = run() == work.steps();
  for ([[maybe_unused]] auto pass : state) right = run() == work.steps() && right;
  conclude(state, right && saved() == (state.iterations() + 1) * work.steps(), work.steps());
}

ScratchFile::ScratchFile(const std::filesystem::path& parent) {
  std::string name = parent / "cellflow-bench-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  folder_ = name;
}

ScratchFile::~ScratchFile() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

Int ScratchFile::query(const char* sql) const {
  sqlite3* database = nullptr;
  sqlite3_stmt* statement = nullptr;
  sqlite3_open_v2(path().c_str(), &database, SQLITE_OPEN_READONLY, nullptr);
  sqlite3_prepare_v2(database, sql, -1, &statement, nullptr);
  const Int answer = sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_int64(statement, 0) : -1;
  sqlite3_finalize(statement);
  sqlite3_close(database);
  return answer;
}

}  // namespace bench
