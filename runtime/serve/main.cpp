// `cellflow-serve`, which `cellflow serve` starts in its own place.
#include <oneapi/tbb/global_control.h>
#include <poll.h>

#include <algorithm>
#include <cstdlib>

#include "runtime/cli/clock_text.hpp"
#include "runtime/cli/command_line.hpp"
#include "runtime/cli/console.hpp"
#include "runtime/cli/process_limits.hpp"
#include "runtime/executor/thread_count.hpp"
#include "runtime/host/runtime_access.hpp"
#include "runtime/serve/service.hpp"

namespace cellflow::detail {
namespace {

// The variable is then removed, so that the programs of workflows do not inherit the token.
std::string take_token(const ServeFlags& flags) {
  if (flags.token_variable.empty()) {
    if (http::is_loopback(flags.host)) return "";
    throw Error("on " + flags.host + " anybody could run the workflows; name a variable with a token in --token-env");
  }
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread has started yet
  const char* const value = std::getenv(flags.token_variable.c_str());
  std::string token = value != nullptr ? value : "";
  unsetenv(flags.token_variable.c_str());
  // NOLINTEND(concurrency-mt-unsafe)
  if (token.empty()) throw Error("the environment variable that --token-env names is not set, or is empty");
  if (!std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter <= '~' && letter != '%'; }))
    throw Error(
        "the token has a space, a line end, a % or a letter beyond ASCII, which a header cannot carry as it is");
  return token;
}

RuntimeOptions runtime_options(const ServeFlags& flags, std::size_t threads, Console& console) {
  const auto report = [&console](const TraceError& error) { console.say(std::string("cellflow: ") + error.what()); };
  RuntimeOptions options{
      .threads = threads,
      .trace = {.path = flags.database, .level = flags.trace, .on_error = report},
      .checkpoints = {.commit = Commit::before_successors, .survive_power_loss = flags.survives_power_loss},
      .limits = {.max_in_flight = flags.max_in_flight, .max_queued = flags.max_queued},
      .recovery = {.allow_additions = flags.allows_additions}};
  if (!flags.max_age.empty()) {
    const Time cutoff = parse_period(flags.max_age, "--max-age").first;
    options.retention.max_age = Time::clock::now() - cutoff;
  }
  return options;
}

void recover(Runtime& runtime, const std::vector<ServedWorkflow>& workflows, Console& console) {
  std::vector<Plan> plans;
  plans.reserve(workflows.size());
  for (const ServedWorkflow& workflow : workflows) plans.push_back(workflow.plan->plan());
  const RecoveryReport recovery = runtime.recover(plans);
  if (!recovery.runs.empty()) console.say("cellflow: recovered runs: " + std::to_string(recovery.runs.size()));
  for (const auto& [workflow, version] : recovery.missing_plans) {
    console.say("warning: some runs need the version " + version + " of " + in_quotes(workflow) +
                ", and stay as they are. Unless they are a batch's, give that file too, before the new one, or try "
                "--allow-additions");
  }
}

void wait_for_signal(const Descriptor& signals) {
  pollfd event{signals.number(), POLLIN, 0};
  while (take_signal(signals) == 0) poll(&event, 1, -1);
}

Exit serve(const ServeFlags& flags) {
  const std::string token = take_token(flags);
  const std::size_t threads = flags.threads != 0 ? flags.threads : threads_in_force();
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, threads);
  const std::vector<Flow> flows = Flow::read_all(flags.paths, flags.flow);
  const Descriptor signals = catch_signals();
  Console console;
  Runtime* opened = nullptr;
  std::vector<ServedWorkflow> workflows;
  CallLoad load{.connections = flags.connections};
  for (const Flow& flow : flows) {
    workflows.push_back(ServedWorkflow::make(
        flow, threads, [&opened]() -> CheckpointStore& { return RuntimeAccess::checkpoint_store(*opened); },
        [&console](const std::string& line) { console.say(line); }));
    load.processes += workflows.back().load.processes;
    load.connections += workflows.back().load.connections;
  }
  make_room_for(load.processes, load.connections);

  Runtime runtime(runtime_options(flags, threads, console));
  opened = &runtime;
  Service service(runtime, workflows, flags);
  http::Server server(
      {.host = flags.host, .port = static_cast<int>(flags.port), .connections = flags.connections, .token = token});
  service.add_routes(server);
  recover(runtime, workflows, console);
  server.start();
  print("Listening on " + server.url() + '\n');

  wait_for_signal(signals);
  server.stop_listening();
  service.stop();
  runtime.shutdown(flags.grace);
  for (const ServedWorkflow& workflow : workflows) workflow.calls->supervisor.wait_for_programs();
  return Exit::ok;
}

}  // namespace
}  // namespace cellflow::detail

int main(int argc, char** argv) {
  cellflow::detail::prepare_process();
  return cellflow::detail::run_command_line(argc, argv, {}, cellflow::detail::serve);
}
