#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <unordered_set>

#include "runtime/calls/output_parse.hpp"
#include "runtime/calls/spawn.hpp"

namespace cellflow::detail {

class PendingCall;
struct ProcessHost;

struct ExecRequest {
  Command command;
  std::optional<std::string> input;
  OutputParse parse;
};

// The programs of a workflow's exec nodes. If this process runs short of descriptors, memory or processes, further
// programs wait until earlier ones have ended.
//
// Threads: any number may call start(). The rest belongs to the thread of the host's loop.
class Executions {
 public:
  explicit Executions(ProcessHost& host) noexcept : host_(host) {}

  // Runs a program, and ends the call with its parsed standard output.
  void start(ExecRequest request, std::shared_ptr<PendingCall> call);

  bool is_idle() const noexcept { return running_.empty() && waiting_.empty(); }

  // Kills every program, and fails its call.
  void abandon_all(const std::string& reason);

 private:
  class Execution;

  void admit(const std::shared_ptr<Execution>& execution);
  void start_waiting();
  bool try_to_start(const std::shared_ptr<Execution>& execution);
  void remove(const std::shared_ptr<Execution>& execution);

  ProcessHost& host_;
  std::unordered_set<std::shared_ptr<Execution>> running_;
  std::deque<std::shared_ptr<Execution>> waiting_;
  bool has_noted_shortage_ = false;

  // Relaxed, for both. They publish nothing, since an Execution reaches the loop through post().
  std::atomic<std::size_t> on_their_way_{0};  // start() has been called for them, and admit() has not
  std::atomic<bool> any_waiting_{false};
};

}  // namespace cellflow::detail
