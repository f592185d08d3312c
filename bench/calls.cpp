// Workflows that call a service or Python, and one that finds every answer in its cache.
#include <chrono>
#include <fstream>
#include <string>
#include <thread>

#include "programs.hpp"
#include "slow_service.hpp"

namespace bench {
namespace {

constexpr Int http_requests = 50'000;
constexpr Int http_in_flight = 1000;
constexpr std::chrono::milliseconds http_delay{100};
constexpr Int python_records = 1'000'000;
constexpr Int few_cached_records = 500'000;
constexpr Int many_cached_records = 2'000'000;

// The pool's processes parse and write the JSON themselves, which is the fastest plain way to use it.
constexpr const char* python_source = R"(import json, multiprocessing, sys

def twice(items):
    return [2 * item["n"] for item in items]

def twice_of_line(line):
    return json.dumps({"twice": 2 * json.loads(line)["n"]}, separators=(",", ":")) + "\n"

if __name__ == "__main__":
    with multiprocessing.Pool(int(sys.argv[1])) as pool:
        sys.stdout.writelines(pool.imap(twice_of_line, sys.stdin, chunksize=1000))
)";

// Made once, and shared by all systems.
struct CallFiles {
  CallFiles() {
    const std::string python = "inputs: {n: int}\nnodes: {twice: {python: 'step.py:twice', with: {n: n}, batch: 1000";
    std::ofstream(folder.beside("python.yaml")) << python << "}}\n";
    std::ofstream(folder.beside("cached.yaml")) << python << ", cache: true}}\n";
    std::ofstream(folder.beside("step.py")) << python_source;
    std::ofstream(folder.beside("http.yaml"))
        << "inputs: {n: int}\nparams: {base: ''}\n"
        << "nodes: {twice: {http: '${base}/${2 * n}', yield: int(response), concurrency: " << http_in_flight << "}}\n";
    for (const Int count : {http_requests, few_cached_records, python_records, many_cached_records}) {
      std::ofstream input(folder.beside(std::to_string(count) + ".jsonl"));
      for (Int n = 0; n < count; ++n) input << R"({"n":)" << n << "}\n";
    }
  }

  ScratchFile folder;
};

const ScratchFile& calls_folder() {
  static const CallFiles made;
  return made.folder;
}

bool has_doubled(Int records) {
  std::ifstream output(calls_folder().beside("out"));
  Int n = 0;
  for (std::string line; std::getline(output, line); ++n) {
    if (line != R"({"twice":)" + std::to_string(2 * n) + '}') return false;
  }
  return n == records;
}

std::string run_of(const benchmark::State& state, const std::string& workflow, Int records) {
  return cellflow_program + " run --quiet --threads " + std::to_string(threads_of(state)) + ' ' + workflow +
         " --input " + std::to_string(records) + ".jsonl --output out";
}

bool has_made_no_call() {
  std::string summary;
  std::getline(std::ifstream(calls_folder().beside("summary.json")), summary);
  return summary.find(R"("made":0,)") != std::string::npos;
}

// Each run starts from a copy of a database that has the answers, and a finished batch.
void time_cached(benchmark::State& state, Int records, const std::string& flags) {
  const std::string run = run_of(state, "cached.yaml", records);
  const std::string filled = "filled-" + std::to_string(records) + ".db";
  const bool is_ready = shell("cd '" + calls_folder().beside("") + "' && rm -f cache.db* && { [ -e " + filled +
                              " ] || " + run + " --trace off --db " + filled + "; } && cp " + filled + " cache.db");
  time_program(state, calls_folder(), with_peak(run) + " --db cache.db --summary summary.json " + flags, records,
               [&] { return is_ready && has_doubled(records) && has_made_no_call(); });
}

}  // namespace

void cellflow_http(benchmark::State& state) {
  const SlowService service(http_delay);
  const std::string base = " --param base=http://127.0.0.1:" + std::to_string(service.port());
  time_program(state, calls_folder(), "no_proxy='*' " + with_peak(run_of(state, "http.yaml", http_requests)) + base,
               http_requests, [&] { return has_doubled(http_requests) && service.most_in_flight() == http_in_flight; });
}

void ideal_http(benchmark::State& state) {
  for ([[maybe_unused]] auto pass : state) std::this_thread::sleep_for(http_delay * (http_requests / http_in_flight));
  conclude(state, true, http_requests);
}

void cellflow_python(benchmark::State& state) {
  time_program(state, calls_folder(), with_peak(run_of(state, "python.yaml", python_records)), python_records,
               [] { return has_doubled(python_records); });
}

void pool_python(benchmark::State& state) {
  const std::string command =
      "python3 step.py " + std::to_string(threads_of(state)) + " < " + std::to_string(python_records) + ".jsonl > out";
  time_program(state, calls_folder(), command, python_records, [] { return has_doubled(python_records); });
}

void cellflow_cached(benchmark::State& state) { time_cached(state, few_cached_records, ""); }
void cellflow_cached_large(benchmark::State& state) { time_cached(state, many_cached_records, ""); }
void cellflow_cached_totals(benchmark::State& state) { time_cached(state, few_cached_records, "--trace totals"); }

}  // namespace bench
