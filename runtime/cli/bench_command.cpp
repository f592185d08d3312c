// `cellflow bench`, which times one batch at several thread counts.
#include <zlib.h>

#include <algorithm>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <iostream>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "runtime/cli/commands.hpp"
#include "runtime/cli/console.hpp"
#include "runtime/cli/layout.hpp"
#include "runtime/executor/thread_count.hpp"
#include "runtime/records/input_files.hpp"

namespace cellflow::detail {
namespace {

using Clock = std::chrono::steady_clock;

// A checksum of a text that arrives in pieces. The checksum does not depend on where the text is cut.
class Digest {
 public:
  void add(std::string_view text) noexcept {
    checksum_ = crc32_z(checksum_, reinterpret_cast<const Bytef*>(text.data()), text.size());
    size_ += text.size();
  }

  bool operator==(const Digest&) const = default;

 private:
  uLong checksum_ = 0;
  std::uint64_t size_ = 0;
};

struct Trial {
  double seconds;
  BatchCounts counts;
  std::vector<Digest> digests;  // of each output, and of the rejects
  int signal;
};

Trial run_trial(const Flow& flow, RunFlags flags, std::size_t threads, const BatchReport& report) {
  flags.batch.destinations = {{.path = "/dev/null"}};
  for (const ResultSpec& result : flow.spec->results)
    flags.batch.destinations.push_back({.result = result.name.text, .path = "/dev/null"});
  std::vector<Digest> digests(flags.batch.destinations.size() + 1);
  flags.batch.input.threads = threads;
  flags.batch.threads = threads;
  flags.batch.rejects = "/dev/null";
  flags.batch.observer = [&](std::size_t file, std::string_view text) { digests[file].add(text); };
  Batch batch(flow.spec, flow.params, flow.functions, flags.batch, report);
  if (batch.plan().has_effects) report("cellflow: note: each trial runs the workflow's programs and functions again");
  const Clock::time_point start = Clock::now();
  const Ending ending = drive_here({.batch = batch, .flow = flow, .flags = flags, .tick = [] {}});
  return {.seconds = std::chrono::duration<double>(Clock::now() - start).count(),
          .counts = batch.counts(),
          .digests = digests,
          .signal = ending.signal};
}

std::vector<std::size_t> thread_counts(std::vector<std::size_t> counts) {
  const std::size_t cpus = threads_in_force();
  if (counts.empty()) {
    for (std::size_t threads = 2; threads < cpus; threads *= 2) counts.push_back(threads);
    counts.insert(counts.end(), {cpus, 2 * cpus});
  }
  counts.push_back(1);
  std::ranges::sort(counts);
  counts.erase(std::ranges::unique(counts).begin(), counts.end());
  return counts;
}

// The times of all trials, with one row for each thread count.
struct Sweep {
  std::string text(bool json) {
    const auto median = [&](std::size_t row) {
      std::ranges::sort(seconds[row]);
      return (seconds[row][seconds[row].size() / 2] + seconds[row][(seconds[row].size() - 1) / 2]) / 2;
    };
    List results;
    std::vector<std::vector<std::string>> rows{{"threads", "time", "records/s", "speed-up", "efficiency"}};
    for (std::size_t row = 0; row < threads.size(); ++row) {
      const double rate = static_cast<double>(counts.all()) / median(row);
      const auto duration_ns = static_cast<std::int64_t>(median(row) * 1e9);
      const double speed_up = median(0) / median(row);
      const double efficiency = speed_up / static_cast<double>(threads[row]);
      results.emplace_back(Map{{"threads", threads[row]},
                               {"duration_ns", duration_ns},
                               {"records_per_second", rate},
                               {"speedup", speed_up},
                               {"efficiency", efficiency}});
      rows.push_back({std::to_string(threads[row]), duration_text(duration_ns),
                      rate < 100 ? fixed_text(rate, 2) : count_text(static_cast<std::uint64_t>(rate)),
                      fixed_text(speed_up, 2), fixed_text(100 * efficiency, 0) + '%'});
    }
    const std::size_t cpus = threads_in_force();
    if (json) {
      return Value(Map{{"records", counts.all()},
                       {"failures", counts.failed},
                       {"cpus", cpus},
                       {"outputs_equal", equal},
                       {"results", results}})
                 .to_json() +
             '\n';
    }
    return counted(counts.all(), "record") + ", " + count_text(counts.failed) + " failed, on " + counted(cpus, "CPU") +
           "; medians of " + counted(seconds[0].size(), "trial") + "\n\n" + table(">>>>>", rows) +
           (equal ? "\nThe outputs and rejects of all trials are equal.\n" : "");
  }

  std::vector<std::size_t> threads;
  std::vector<std::vector<double>> seconds{threads.size()};
  BatchCounts counts{};
  bool equal = true;  // whether all trials gave the same output and rejects
};

}  // namespace

// The first trial is a warm-up. The thread counts then take turns, so that a drift in the machine's speed affects them
// all equally.
Exit bench_command(BenchFlags flags) {
  std::vector<std::string> notes;
  flags.run.batch.input_files = find_input_files(flags.run.inputs, notes);
  for (const std::string& input : flags.run.batch.input_files) {
    std::error_code ignored;
    if (input == "-" || std::filesystem::is_other(input, ignored))
      throw Error("bench reads its input several times, so that must be a file");
  }
  const Flow flow(flags.run.flow);
  Console console;
  for (const std::string& note : notes) console.say("note: " + note);
  Sweep sweep{thread_counts(flags.threads)};
  const Trial first =
      run_trial(flow, flags.run, threads_in_force(), [&](const std::string& line) { console.say(line); });
  if (first.signal != 0) return exit_for_signal(first.signal);
  sweep.counts = first.counts;
  const std::size_t all = flags.trials * sweep.threads.size();
  for (std::size_t trial = 0; trial < all; ++trial) {
    console.show_progress("trial " + std::to_string(trial + 1) + " of " + std::to_string(all));
    const std::size_t row = trial % sweep.threads.size();
    const Trial next = run_trial(flow, flags.run, sweep.threads[row], [](const std::string& /*said_already*/) {});
    if (next.signal != 0) return exit_for_signal(next.signal);
    sweep.seconds[row].push_back(next.seconds);
    if (next.digests != first.digests && sweep.equal) {
      sweep.equal = false;
      console.say(
          "cellflow: the outputs differ between trials; a node depends on time, chance or the order of records");
    }
  }
  console.show_progress("");
  print(sweep.text(flags.json));
  return sweep.equal && sweep.counts.failed == 0 ? Exit::ok : Exit::records_failed;
}

}  // namespace cellflow::detail
