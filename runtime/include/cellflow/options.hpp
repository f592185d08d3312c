// The options of a Runtime, and of its calls.
#pragma once

#include <cellflow/caller_data.hpp>
#include <cellflow/context.hpp>
#include <cellflow/duration.hpp>
#include <cellflow/memory.hpp>
#include <cellflow/node_event.hpp>
#include <cellflow/tracer.hpp>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

namespace cellflow {

class RunHandle;
struct ResumeOptions;

// Says when a durable run's checkpoints are committed. In both modes, all are committed before the run reports its end.
enum class Commit : std::uint8_t {
  background,         // within 100 ms; after a crash, the nodes of that last moment run again
  before_successors,  // after a crash, a node can run again only if none of its successors had started
};

// Checkpoints and sessions are stored in the trace's database if there is one, and in memory otherwise.
struct CheckpointOptions {
  Commit commit = Commit::background;

  // Syncs every commit to the disk. Without it, commits survive the process's death but not the machine's.
  bool survive_power_loss = false;
};

// Limits on the stored history. A Runtime enforces them by itself, by deleting what prune() would. Zero means no limit.
struct Retention {
  Duration max_age{};
  std::uint64_t max_bytes = 0;
};

// The limits that bound a Runtime under load. docs/embedding.md says more.
struct Limits {
  // The most runs that may be in flight at once. 0 means any number.
  std::size_t max_in_flight = 0;

  // The most runs that may wait to start. They start in order of arrival. Further runs are refused with Overloaded.
  std::size_t max_queued = 0;

  // The most blocking nodes, sources and sinks that may run at once. Threads start only when they are needed. A thread
  // that is stuck waiting for a nested run does not count against work that the nested run could be waiting for.
  std::size_t blocking_threads = 64;
};

// Options for the runs that a Runtime resumes by itself: those that it recovers, and those whose timers fire.
struct RecoveryOptions {
  // A run fails once the process has died under it so many times in a row, with no new checkpoint in between.
  std::uint32_t max_crashes = 5;

  // As in ResumeOptions. A plan of the run's own version is still preferred.
  bool allow_additions = false;

  // Is called before each such run, to give it what is not saved, such as caller_data. It must not use the Runtime.
  std::function<void(const std::string& request_id, ResumeOptions& options)> before_resume{};

  // Is called when each has ended or paused again, as a callback of RunHandle::on_done() is.
  std::function<void(const RunHandle& run)> on_done{};
};

struct RuntimeOptions {
  // How many threads work inside the arena at once. 0 means the CPUs that the process may use, within its
  // container's quota. oneTBB's limit for the process caps it; that limit is the number of CPUs, unless the host sets
  // a tbb::global_control.
  std::size_t threads = 0;

  TraceOptions trace{};
  CheckpointOptions checkpoints{};
  Retention retention{};
  Limits limits{};

  // The resources for Node::uses(). Each name maps to the number of attempts that may hold it at once, over all runs.
  std::map<std::string, std::size_t> resources{};

  RecoveryOptions recovery{};
};

struct RunOptions {
  std::string request_id{};  // if it is empty, an id is generated

  // If the plan uses memory, the run waits for its turn in this session and starts from the session's memory. A run
  // that ends ok advances the session.
  std::string session_id{};

  std::string user_id{};
  std::vector<std::string> tags{};

  // Keeps every iteration's frame for Result::state(). Memory use then grows with the number of iterations.
  bool keep_frames = false;

  // Once stop is requested no further node starts, and a run that had nodes left ends as cancelled.
  std::stop_token stop_token{};

  // Saves a checkpoint after every node, under the request id. Running that id again resumes it. A plan that can
  // pause or sleep is always durable.
  bool durable = false;

  // The memory that a run outside a session starts from, instead of the manager's initial memory.
  std::optional<Memory> memory{};

  // At this time the run is stopped as if by its token, even if it is still queued. Its error then says timed_out().
  std::optional<std::chrono::steady_clock::time_point> deadline{};

  // The W3C header of the request that this run serves, so that an export joins its trace. A malformed one is ignored.
  std::string traceparent{};

  // An object for the nodes to read. It is never saved, so a resume must be given it again.
  CallerData caller_data{};

  // Is told of each node that starts, emits a value, succeeds or fails.
  EventCallback on_event{};

  // Takes the place of the Runtime's trace level, for this run only.
  std::optional<TraceLevel> trace_level{};

  // Makes the run durable. If a paused run holds its session, it is then not refused, but saved as `queued`, and its
  // Result is `paused`. The Runtime starts it when its turn comes.
  bool queue_if_session_held = false;
};

// The value that a paused node is to give, for example `{"orders.each.approval", "[1]", true}`.
struct Answer {
  template <class T>
  Answer(std::string paused_node, Context paused_context, T&& answer)
      : node(std::move(paused_node)), context(std::move(paused_context)), value(Value::of(std::forward<T>(answer))) {}

  std::string node;
  Context context;
  Value value;
};

struct ResumeOptions {
  std::vector<Answer> answers{};
  bool keep_frames = false;
  std::stop_token stop_token{};
  std::optional<std::chrono::steady_clock::time_point> deadline{};
  std::string traceparent{};
  CallerData caller_data{};
  EventCallback on_event{};
  std::optional<TraceLevel> trace_level{};

  // Accepts a plan that has all that the run's own plan had, and further nodes or inputs with defaults. From then on,
  // the run needs the new plan.
  bool allow_additions = false;
};

struct ForkOptions {
  std::string request_id{};  // the id of the new run; if it is empty, an id is generated

  // A new session that the new run will advance. Without one, the run has the same memory but belongs to no session.
  std::string session_id{};
};

}  // namespace cellflow
