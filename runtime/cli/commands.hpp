// The commands of `cellflow`, once their flags are parsed. Each returns its exit status, or throws.
#pragma once

#include <cellflow/tracer.hpp>
#include <cellflow/value.hpp>
#include <cellflow/workflow.hpp>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/batch/batch.hpp"

namespace cellflow::detail {

enum class Exit : std::uint8_t { ok = 0, records_failed = 1, nothing_ran = 2, not_written = 3, records_wait = 4 };

// Returns the status that a shell reports for a program that was ended by `signal`.
inline Exit exit_for_signal(int signal) noexcept { return static_cast<Exit>(128 + signal); }

struct FlowFlags {
  std::string path;
  std::vector<std::string> params;  // each "name=value"
  std::vector<std::string> plugins;
  std::vector<std::string> tables;  // each "name=file"
};

struct RunFlags {
  FlowFlags flow;
  BatchOptions batch;               // its files and destinations are worked out from the next four members
  std::vector<std::string> inputs;  // files, folders and patterns
  std::string output;               // empty without --output
  std::optional<OutputFormat> output_format;
  std::vector<std::string> results;  // each "name=file"
  std::size_t threads = 0;           // the value of --threads, or 0 without that flag
  std::string database;
  TraceLevel trace = TraceLevel::spans;
  bool quiet = false;
  std::optional<std::chrono::nanoseconds> progress_interval;  // the value of --progress
  std::string summary;
};

struct BenchFlags {
  RunFlags run;
  std::vector<std::size_t> threads;
  std::size_t trials = 3;
  bool json = false;
};

struct TestFlags {
  FlowFlags flow;  // for each of the paths
  std::vector<std::string> paths;
  bool is_live = false;
};

struct ServeFlags {
  FlowFlags flow;  // for each of the paths
  std::vector<std::string> paths;
  std::string database;
  std::string host = "127.0.0.1";
  std::uint64_t port = 8080;
  std::string token_variable;
  std::size_t connections = 256;
  std::size_t max_in_flight = 64;
  std::size_t max_queued = 128;
  std::chrono::nanoseconds deadline = std::chrono::seconds(60);
  std::chrono::nanoseconds grace = std::chrono::seconds(5);
  std::size_t threads = 0;
  TraceLevel trace = TraceLevel::spans;
  std::string max_age;
  bool survives_power_loss = false;
  bool allows_additions = false;
};

// Splits the value of a flag such as --table at its first "=". Throws Error.
std::pair<std::string, std::string> name_and_file(const std::string& flag, const std::string& value);

// A workflow file that has been read, with its params and the functions of its plugins.
struct Flow {
  // Reads the workflow and loads the plugins. Throws Error.
  explicit Flow(const FlowFlags& flags);

  // Reads several workflows. Each takes those of the params and tables that it has, and each of those must fit one.
  static std::vector<Flow> read_all(const std::vector<std::string>& paths, const FlowFlags& flags);

  std::shared_ptr<const WorkflowSpec> spec;
  Map params;
  Functions functions;
};

// Writes `text` to standard output.
Exit print(const std::string& text);

// A batch that is ready to run. `tick` shows its progress, and the Driver should call it a few times a second.
struct BatchRun {
  Batch& batch;
  const Flow& flow;
  const RunFlags& flags;
  std::function<void()> tick;
};

// Says why a batch did not finish. It means nothing for a batch that finished.
struct Ending {
  int signal = 0;
  std::string reason{};
};

// Runs a batch to its end, and commits its database. If failed records or a signal stopped the batch, the Ending says
// so. Any other cause is thrown.
using Driver = std::function<Ending(const BatchRun&)>;

// The Driver that runs the whole batch in this process.
Ending drive_here(const BatchRun& run);

Exit run_command(RunFlags flags, const Driver& drive);
Exit bench_command(BenchFlags flags);
Exit test_command(const TestFlags& flags);

// The server is a program of its own, so that the other commands start without its libraries. This runs that program in
// place of this one, with the same arguments.
[[noreturn]] void start_server_program(char** argv);

Exit check_command(const FlowFlags& flags);
Exit graph_command(const FlowFlags& flags, bool mermaid);
Exit eval_command(const std::string& expression);

}  // namespace cellflow::detail
