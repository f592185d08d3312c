#include <oneapi/tbb/global_control.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <cellflow/error.hpp>
#include <cellflow/failure.hpp>
#include <cellflow/runtime.hpp>
#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <future>
#include <iomanip>
#include <memory>
#include <sstream>
#include <string>

#include "runtime/cli/commands.hpp"
#include "runtime/cli/console.hpp"
#include "runtime/cli/distinct_files.hpp"
#include "runtime/cli/layout.hpp"
#include "runtime/cli/process_limits.hpp"
#include "runtime/executor/thread_count.hpp"
#include "runtime/records/descriptor.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

using Clock = std::chrono::steady_clock;

std::string summary(const std::string& workflow, const BatchCounts& counts, Clock::time_point start) {
  std::ostringstream text;
  text << workflow << ": " << counts.all() << (counts.all() == 1 ? " record, " : " records, ") << counts.succeeded
       << " ok, ";
  if (counts.dropped != 0) text << counts.dropped << " dropped, ";
  text << counts.failed << " failed";
  if (counts.resumed != 0) text << " (" << counts.resumed << " from an earlier run)";
  text << " in " << std::fixed << std::setprecision(2) << std::chrono::duration<double>(Clock::now() - start).count()
       << " s";
  if (counts.guarded_cells != 0) {
    text << "; " << counted(counts.guarded_cells, "cell")
         << " that a spreadsheet would take for a formula got a ' in front, which --raw-csv leaves out";
  }
  return text.str();
}

void check_needs_no_input(const WorkflowSpec& spec) {
  for (const InputField& field : spec.layout.fields) {
    if (!field.default_value)
      throw Error("the input " + in_quotes(field.name) +
                  " has no default, so the workflow needs records; give them with --input FILE, or --input - for "
                  "standard input");
  }
}

// Waits for the run to end, and calls `tick` regularly. The first signal cancels the run, and a second one ends the
// program at once. Returns the first signal, or 0 if none came.
int supervise(const RunHandle& run, const Descriptor& signals, const std::function<void()>& tick) {
  const auto ended = std::make_shared<Descriptor>(eventfd(0, EFD_CLOEXEC), "cannot make an event");
  run.on_done([ended](const RunHandle& /*run*/) { eventfd_write(ended->number(), 1); });
  int received = 0;
  while (true) {
    std::array<pollfd, 2> events{{{ended->number(), POLLIN, 0}, {signals.number(), POLLIN, 0}}};
    poll(events.data(), events.size(), 200);
    if (run.done()) return received;
    const int signal = take_signal(signals);
    if (signal != 0) {
      if (received != 0) _exit(static_cast<int>(exit_for_signal(received)));
      received = signal;
      run.cancel();
    }
    tick();
  }
}

// Ending the programs can take seconds, and a second signal must not have to wait for that.
void end_programs(Batch& batch, const Descriptor& signals, int first_signal) {
  if (first_signal == 0) {
    batch.end_programs();
    return;
  }
  std::future<void> ended = std::async(std::launch::async, [&batch] { batch.end_programs(); });
  while (ended.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
    if (take_signal(signals) != 0) _exit(static_cast<int>(exit_for_signal(first_signal)));
  }
  ended.get();
}

// Throws the error that stopped the batch, unless the cause was failed records or a signal.
void throw_if_fatal(const Result& result) {
  if (result.status() != RunStatus::failed) return;
  if (!result.error()->cause()) throw Failure(*result.error());
  try {
    std::rethrow_exception(result.error()->cause());
  } catch (const RecordsFailed&) {  // NOLINT(bugprone-empty-catch): the batch's counts report the failed records
  }
}

}  // namespace

Ending drive_here(const BatchRun& run) {
  const BatchOptions& options = run.flags.batch;
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, options.threads);
  make_room_for(run.batch.plan().processes);
  const Descriptor signals = catch_signals();
  Runtime runtime(
      {.threads = options.threads,
       .trace = TraceOptions{.path = run.flags.database, .level = options.saves ? run.flags.trace : TraceLevel::off}});
  const RunHandle handle = run.batch.start(runtime);
  const int signal = supervise(handle, signals, run.tick);
  end_programs(run.batch, signals, signal);
  runtime.shutdown();
  const Result result = handle.get();
  throw_if_fatal(result);
  return {.signal = signal, .reason = result.ok() ? "" : result.error()->message()};
}

Exit run_command(RunFlags flags, const Driver& drive) {
  const Clock::time_point start = Clock::now();
  BatchOptions& options = flags.batch;
  options.saves = !flags.database.empty();
  options.saves_every_result = flags.trace != TraceLevel::totals;
  options.threads = flags.threads != 0 ? flags.threads : threads_in_force();
  check_output_names(options);
  const Flow flow(flags.flow);
  if (options.input.path.empty()) check_needs_no_input(*flow.spec);
  check_distinct_files(flags, *flow.spec);
  Console console;
  Batch batch(flow.spec, flow.params, flow.functions, options, [&](const std::string& line) { console.say(line); });

  // Progress is not shown when the output goes to the terminal, where the two would be mixed up.
  const bool shows_progress = !flags.quiet && (options.output != "-" || isatty(STDOUT_FILENO) == 0);
  const auto show_progress = [&] {
    const std::string part =
        batch.progress() < 0 ? "" : ", " + std::to_string(static_cast<int>(100 * batch.progress())) + "% read";
    if (shows_progress) console.show_progress(summary(flow.spec->name, batch.counts(), start) + part);
  };
  const Ending ending = drive({.batch = batch, .flow = flow, .flags = flags, .tick = show_progress});

  const BatchCounts counts = batch.counts();
  if (!flags.quiet && !options.input.path.empty()) console.say(summary(flow.spec->name, counts, start));
  if (batch.finished()) return counts.failed == 0 ? Exit::ok : Exit::records_failed;
  const bool interrupted = ending.signal != 0;
  console.say("cellflow: " + (interrupted ? "interrupted" : ending.reason) +
              (options.output == "-" ? "" : "; " + options.output + " was not written") +
              (options.saves ? "; what had finished is saved, and --resume goes on from there" : ""));
  return interrupted ? exit_for_signal(ending.signal) : Exit::records_failed;
}

}  // namespace cellflow::detail
