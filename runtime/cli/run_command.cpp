#include <oneapi/tbb/global_control.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cellflow/error.hpp>
#include <cellflow/failure.hpp>
#include <cellflow/runtime.hpp>
#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>

#include "runtime/cli/commands.hpp"
#include "runtime/cli/console.hpp"
#include "runtime/cli/destinations.hpp"
#include "runtime/cli/distinct_files.hpp"
#include "runtime/cli/process_limits.hpp"
#include "runtime/cli/run_summary.hpp"
#include "runtime/executor/thread_count.hpp"
#include "runtime/records/descriptor.hpp"
#include "runtime/records/input_files.hpp"
#include "runtime/records/output_file.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

using Clock = std::chrono::steady_clock;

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

// Returns the function that shows a batch's progress: as one line that changes on a terminal, or with --progress as a
// new line every so often.
std::function<void()> progress_display(const RunFlags& flags, Console& console, std::function<RunSummary()> summary) {
  if (flags.progress_interval) {
    const std::chrono::nanoseconds interval = *flags.progress_interval;
    return [&console, summary = std::move(summary), interval, next = Clock::now() + interval]() mutable {
      if (Clock::now() < next) return;
      next = Clock::now() + interval;
      console.say(summary().progress());
    };
  }
  // Progress is not shown when the output goes to the terminal, where the two would be mixed up.
  if (flags.quiet ||
      (std::ranges::count(flags.batch.destinations, "-", &Destination::path) != 0 && isatty(STDOUT_FILENO) == 1))
    return [] {};
  return [&console, summary = std::move(summary)] { console.show_progress(summary().progress()); };
}

// The file of --summary. It is opened before any record runs, so that a wrong path is found early.
class SummaryFile {
 public:
  explicit SummaryFile(const std::string& path) {
    if (!path.empty()) file_.emplace(path);
  }

  void write(const RunSummary& summary, const char* status) {
    if (!file_) return;
    file_->write(Value(summary.to_json(status)).to_json() + '\n', {});
    file_->commit();
  }

 private:
  std::optional<OutputFile> file_;
};

// Returns the part of a message that names the files of a batch that has not finished.
std::string unwritten_files(const BatchOptions& options) {
  std::string names;
  std::size_t count = 0;
  for (const Destination& destination : options.destinations) {
    if (destination.path == "-") continue;
    names += (count == 0 ? "; " : ", ") + destination.path;
    ++count;
  }
  if (count == 0) return "";
  return names + (count == 1 ? " was not written" : " were not written");
}

std::string advice_on_waiting(const std::string& database) {
  if (database.empty()) return "cellflow: some records wait, and without --db they cannot go on";
  return "cellflow: some records wait; `cellflow pauses " + database + "` lists them, and --resume goes on";
}

void say_summary(const RunSummary& summary, const RunFlags& flags, Console& console) {
  if (flags.quiet || flags.inputs.empty()) return;
  console.say(summary.records());
  if (const std::string calls = summary.calls(); !calls.empty()) console.say(calls);
}

}  // namespace

Ending drive_here(const BatchRun& run) {
  const BatchOptions& options = run.flags.batch;
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, options.threads);
  make_room_for(run.batch.plan().load.processes, run.batch.plan().load.connections);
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
  options.input.threads = options.threads;
  const Flow flow(flags.flow);
  options.destinations = destinations_of(flags, *flow.spec);
  if (flags.inputs.empty()) check_needs_no_input(*flow.spec);
  std::vector<std::string> notes;
  options.input_files = find_input_files(flags.inputs, notes);
  check_distinct_files(flags, *flow.spec);
  for (const Destination& destination : options.destinations) {
    if (const std::optional<std::string> folder = folder_that_holds(flags.inputs, destination.path))
      notes.push_back(destination.path + " is in " + *folder + ", so a later run over that folder will read it");
  }
  Console console;
  for (const std::string& note : notes) console.say("note: " + note);
  Batch batch(flow.spec, flow.params, flow.functions, options, [&](const std::string& line) { console.say(line); });

  SummaryFile summary_file(flags.summary);
  const auto summary = [&] { return RunSummary(batch, flow.spec->name, start); };

  Ending ending;
  try {
    ending = drive({.batch = batch, .flow = flow, .flags = flags, .tick = progress_display(flags, console, summary)});
  } catch (...) {
    // What the calls have cost so far still counts.
    if (const std::string calls = summary().calls(); !calls.empty() && !flags.quiet) console.say(calls);
    summary_file.write(summary(), "error");
    throw;
  }
  say_summary(summary(), flags, console);
  if (batch.finished()) {
    summary_file.write(summary(), "finished");
    if (batch.counts().paused != 0) console.say(advice_on_waiting(flags.database));
    if (batch.counts().failed != 0) return Exit::records_failed;
    return batch.counts().paused != 0 ? Exit::records_wait : Exit::ok;
  }
  const bool interrupted = ending.signal != 0;
  const bool can_resume = batch.saved() != nullptr && !batch.saved()->saves_only_to_cache();
  summary_file.write(summary(), interrupted ? "interrupted" : "stopped");
  console.say("cellflow: " + (interrupted ? "interrupted" : ending.reason) + unwritten_files(options) +
              (can_resume ? "; what had finished is saved, and --resume goes on from there" : ""));
  return interrupted ? exit_for_signal(ending.signal) : Exit::records_failed;
}

}  // namespace cellflow::detail
