// The commands of `cellflow`, once their flags are parsed. Each returns its exit status, or throws.
#pragma once

#include <cellflow/tracer.hpp>
#include <cellflow/workflow.hpp>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/batch/batch.hpp"

namespace cellflow::detail {

enum class Exit : std::uint8_t { ok = 0, records_failed = 1, nothing_ran = 2, not_written = 3 };

// A shell's status for a program that a signal has ended.
inline Exit exit_for_signal(int signal) noexcept { return static_cast<Exit>(128 + signal); }

struct FlowFlags {
  std::string path;
  std::vector<std::string> params;  // each "name=value"
  std::vector<std::string> plugins;
};

struct RunFlags {
  FlowFlags flow;
  BatchOptions batch;
  std::size_t threads = 0;  // as it was given
  std::string database;
  TraceLevel trace = TraceLevel::spans;
  bool quiet = false;
};

struct BenchFlags {
  RunFlags run;
  std::vector<std::size_t> threads;
  std::size_t trials = 3;
  bool json = false;
};

struct Flow {
  // Loads the plugins too. Throws Error.
  explicit Flow(const FlowFlags& flags);

  std::shared_ptr<const WorkflowSpec> spec;
  Map params;
  Functions functions;
};

Exit print(const std::string& text);

// A batch that is ready to run. `tick` shows its progress, and is to be called a few times a second.
struct BatchRun {
  Batch& batch;
  const Flow& flow;
  const RunFlags& flags;
  std::function<void()> tick;
};

// Why a batch did not finish, if it did not.
struct Ending {
  int signal = 0;
  std::string reason{};
};

// Runs a batch to its end, with its database committed. Throws what stopped it, unless that was its records or a
// signal.
using Driver = std::function<Ending(const BatchRun&)>;

Ending drive_here(const BatchRun& run);

Exit run_command(RunFlags flags, const Driver& drive);
Exit bench_command(const BenchFlags& flags);
Exit check_command(const FlowFlags& flags);
Exit graph_command(const FlowFlags& flags, bool mermaid);
Exit eval_command(const std::string& expression);

}  // namespace cellflow::detail
