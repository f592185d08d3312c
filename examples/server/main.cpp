// The triage assistant as an HTTP server: one Runtime and three plans serve every request.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <csignal>
#include <iostream>

#include "server/routes.hpp"

namespace {

struct Options {
  cellflow::http::ServerOptions http{.unknown_route =
                                         "there is no such route; a session's id is up to 64 letters, digits, _ and -"};
  cellflow::RuntimeOptions runtime{.trace = {.path = "triage.db"}, .limits = {.max_in_flight = 64, .max_queued = 128}};
  unsigned deadline_ms = 2000;
  unsigned delay_ms = 0;
  unsigned grace_ms = 5000;
};

void add_flags(CLI::App& app, Options& options) {
  const CLI::Range count(1, 100'000);
  app.option_defaults()->always_capture_default();
  app.add_option("--host", options.http.host, "The address to listen on; the server has no login");
  app.add_option("--port", options.http.port, "0 takes a free one")->check(CLI::Range(0, 65'535));
  app.add_option("--db", options.runtime.trace.path, "The file of sessions and traces");
  app.add_option("--connections", options.http.connections, "Connections that are served at once")
      ->check(CLI::Range(1, 1000));
  app.add_option("--max-in-flight", options.runtime.limits.max_in_flight, "Runs at once")->check(count);
  app.add_option("--max-queued", options.runtime.limits.max_queued, "Runs that may wait; any more get 429")
      ->check(CLI::Range(0, 100'000));
  app.add_option("--deadline-ms", options.deadline_ms, "A request that takes longer gets 504")
      ->check(CLI::Range(1, 86'400'000));
  app.add_option("--delay-ms", options.delay_ms, "Makes each assessment wait, as a call to a model would");
  app.add_option("--grace-ms", options.grace_ms, "How long runs may go on after SIGTERM");
}

void serve(const Options& options) {
  // Before any thread starts, so that all of them have these blocked, and sigwait() gets them.
  sigset_t stops;
  sigemptyset(&stops);
  for (const int stop : {SIGTERM, SIGINT}) sigaddset(&stops, stop);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);

  using std::chrono::milliseconds;
  cellflow::Runtime runtime(options.runtime);
  const server::Api api(runtime, milliseconds(options.deadline_ms), milliseconds(options.delay_ms));
  cellflow::http::Server http(options.http);
  server::add_routes(http, api, runtime);
  http.start();
  std::cout << "Listening on " << http.url() << '\n' << std::flush;

  int received = 0;
  sigwait(&stops, &received);
  http.stop_listening();
  runtime.shutdown(milliseconds(options.grace_ms));
  const cellflow::RuntimeStats stats = runtime.stats();
  std::cout << "Stopped after " << stats.ok + stats.failed + stats.cancelled << " runs\n";
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  CLI::App app("A triage assistant with guarded memory. It is a demonstration, and not medical advice.");
  add_flags(app, options);
  try {
    app.parse(argc, argv);
    serve(options);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    std::cerr << "triage_server: " << error.what() << '\n';
    return 1;
  }
}
