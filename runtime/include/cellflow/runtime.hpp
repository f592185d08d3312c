#pragma once

#include <cellflow/inputs.hpp>
#include <cellflow/plan.hpp>
#include <cellflow/result.hpp>
#include <cellflow/tracer.hpp>
#include <cstddef>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

namespace cellflow {

namespace detail {
class Engine;
}

struct RuntimeOptions {
  // How many threads work on runs at once, callers included. 0 means the CPUs that the process may use. oneTBB's
  // limit for the process caps it; that limit is the number of CPUs, unless the host sets a tbb::global_control.
  std::size_t threads = 0;

  TraceOptions trace{};
};

struct RunOptions {
  std::string request_id{};  // an empty id is generated
  std::string session_id{};
  std::string user_id{};
  std::vector<std::string> tags{};

  // Keeps every iteration's frame for Result::state(). Memory then grows with the iterations.
  bool keep_frames = false;

  // Once stop is requested no further node starts, and a run that had nodes left ends as cancelled.
  std::stop_token stop_token{};
};

// Runs plans, and owns the threads and the trace writer that they share.
//
// Threads: any number may call run() and flush() at once, nodes included. Destroy it after they have returned.
class Runtime {
 public:
  // Throws TraceError if the database cannot be opened, has another writer, or is foreign or newer.
  explicit Runtime(const RuntimeOptions& options = {});
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  // Returns after the trace's last commit. It cannot report a failure: call flush() first, or set on_error.
  ~Runtime();

  // Runs the plan to its end, working on the calling thread too. A node's failure is in the Result. Before any node
  // runs, it throws InputError for bad inputs, and TraceError if a trace that may not drop spans has failed.
  Result run(const Plan& plan, const Inputs& inputs = {}, const RunOptions& options = {});

  // Returns once every span of every finished run is committed. Throws TraceError if the writer has failed.
  void flush();

  // The number of threads in force.
  std::size_t threads() const noexcept;

 private:
  std::unique_ptr<detail::Engine> engine_;
};

}  // namespace cellflow
