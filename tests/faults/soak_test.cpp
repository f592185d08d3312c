// Mixed work on one Runtime, while its resources are watched. CELLFLOW_SOAK_SECONDS sets for how long.
#include <filesystem>
#include <iostream>
#include <random>

#include "runtime/random/program.hpp"
#include "runtime/random/world.hpp"
#include "support/child.hpp"
#include "support/stores.hpp"
#include "support/waiting.hpp"

namespace cellflow {
namespace {

struct Gauge {
  const char* name;
  std::function<Int()> read;
  Int slack;  // how much more than in the first half it may reach in the second
  std::array<Int, 2> peaks{};
};

class Soak : public testing::Test, protected Ledger {
 protected:
  // Each time with a new plan and new ids, since whatever is kept for those must go too.
  void random_workflow(std::mt19937_64& random) {
    const std::uint64_t seed = random() % 100'000;
    if (model::may_pause(seed)) return;
    const model::Body program = model::generate(seed);
    const model::Ending expected = model::interpret(program, 1);
    if (expected.spans.size() > 2000) return;
    const Plan plan = model::build(program, world);
    const RunHandle cancelled = runtime.submit(plan, {{"input", 1}}, {.durable = true});
    model::expect_ending(runtime.run(plan, {{"input", 1}}, {.tags = {std::to_string(seed)}, .deadline = in(1h)}),
                         expected);
    cancelled.cancel();
    const std::string id = cancelled.get().request_id();
    model::expect_ending(runtime.run(plan, {{"input", 1}}, {.request_id = id, .durable = true}), expected);
    try {
      if (expected.anything_failed) runtime.discard(id);  // the retention keeps what can be resumed
    } catch (const CheckpointError&) {  // NOLINT(bugprone-empty-catch): it had ended ok, and was pruned
    }
  }

  void sessions(std::mt19937_64& random) {
    const std::string id = std::to_string(random() % 200);
    EXPECT_TRUE(runtime.submit(adding, {{"n", 1}}, {.session_id = id}).get().ok());
    EXPECT_GE(runtime.session(id, manager).update("add", 1).memory.get(count), 2);
  }

  void abandoned_attempts() {
    Graph g("g");
    g.node("stuck", [](NodeContext& node) { wait_for_stop(node.stop_token()); })
        .blocking()
        .timeout(200us)
        .retry({.retries = 1, .backoff = 100us});
    const Result result = runtime.run(g.compile(), {}, {.deadline = in(2ms)});
    EXPECT_TRUE(!result.ok() && result.error()->timed_out());
  }

  void work(const std::stop_token& stop, std::uint64_t seed) {
    for (std::mt19937_64 random(seed); !stop.stop_requested() && !HasFailure();) {
      random_workflow(random);
      sessions(random);
      abandoned_attempts();
      if (random() % 20 == 0) runtime.flush();
      if (random() % 20 == 0) TraceReader(folder.path()).runs({.limit = 10});
    }
  }

  Int file_kib(const char* name) const {
    std::error_code missing;
    const std::uintmax_t size = std::filesystem::file_size(folder.path(name), missing);
    return missing ? 0 : static_cast<Int>(size / 1024);
  }

  const support::Folder folder;
  const Plan adding = adding_plan();
  model::World world;
  Runtime runtime{{.threads = 4,
                   .trace = {.path = folder.path(), .level = TraceLevel::values, .queue_spans = 8192},
                   .retention = {.max_age = 500ms},
                   .limits = {.blocking_threads = 4}}};
};

TEST_F(Soak, MixedRunsCancelsAndTracingKeepMemoryThreadsDescriptorsAndTheWalFlat) {
  const std::chrono::seconds time(support::setting("CELLFLOW_SOAK_SECONDS", 8));
  std::array gauges{
      // A sanitizer holds freed memory back.
      Gauge{"memory, KiB", [] { return support::sanitized ? 0 : support::memory_kib("VmRSS"); }, 12'000},
      Gauge{"threads", thread_count, 3},
      Gauge{"descriptors", [] { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); }, 8},
      Gauge{"WAL, KiB", [&] { return file_kib("runs.db-wal"); }, 16'000},
      Gauge{"database, KiB", [&] { return file_kib("runs.db"); }, 16'000}};
  std::vector<std::jthread> callers;
  for (const std::uint64_t seed : {1U, 2U, 3U})
    callers.emplace_back([&, seed](const std::stop_token& stop) { work(stop, seed); });
  for (const std::size_t half : {0U, 1U}) {
    for (const auto end = in(time / 2); in(0s) < end; std::this_thread::sleep_for(20ms)) {
      for (Gauge& gauge : gauges) gauge.peaks.at(half) = std::max(gauge.peaks.at(half), gauge.read());
    }
  }
  callers.clear();
  runtime.shutdown();

  const RuntimeStats stats = runtime.stats();
  std::cout << stats.ok << " runs ok, " << stats.failed << " failed, " << stats.cancelled << " cancelled\n";
  EXPECT_EQ(stats.in_flight + stats.refused + stats.dropped_spans, 0U);
  for (const Gauge& gauge : gauges) {
    std::cout << gauge.name << ": at most " << gauge.peaks[0] << " in the first half, " << gauge.peaks[1]
              << " in the second\n";
    EXPECT_LE(gauge.peaks[1], gauge.peaks[0] + gauge.slack) << gauge.name;
  }
}

}  // namespace
}  // namespace cellflow
