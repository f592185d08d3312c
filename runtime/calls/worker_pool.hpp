#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "runtime/calls/worker.hpp"

namespace cellflow::detail {

// The long-lived processes of one `worker` or `python` node. A new worker starts whenever a request finds none idle, so
// the node's concurrency limits their number. If this process is short of resources, the request waits for a worker
// instead.
//
// Threads: only that of the host's loop.
// NOLINTNEXTLINE(cppcoreguidelines-virtual-class-destructor): it is never destroyed as an Owner
class WorkerPool final : private Worker::Owner {
 public:
  WorkerPool(ProcessHost& host, std::shared_ptr<const WorkerProgram> program) noexcept
      : host_(host), program_(std::move(program)) {}

  void ask(WorkerRequest request);
  void retire_idle_workers();
  bool is_empty() const noexcept { return workers_.empty(); }

  // Kills every worker, and fails every call.
  void abandon_all(const std::string& reason);

 private:
  void note_answer(Worker& worker) override;
  void note_retiring(Worker& worker) override;
  void note_gone(Worker& worker) override;
  void take_back(WorkerRequest request) override;
  void note_failed_start(const std::string& text) override;
  void note_silence() override;
  void note_out_of_step(const std::string& text) override;
  void note_stray_line(std::string_view line) override;
  void note_unusable(const std::string& text) override;

  void hand_out_requests();
  bool start_worker();
  std::string name() const;

  ProcessHost& host_;
  const std::shared_ptr<const WorkerProgram> program_;
  std::unordered_map<const Worker*, std::shared_ptr<Worker>> workers_;
  std::vector<Worker*> idle_;
  std::deque<WorkerRequest> waiting_;
  std::size_t failed_starts_ = 0;  // since the last answer
  std::string unreported_fault_;   // the next request fails with it, for a host that does not listen to faults
  bool has_answered_ = false;
  bool has_noted_silence_ = false;
  bool has_noted_stray_line_ = false;
  bool has_noted_shortage_ = false;
};

}  // namespace cellflow::detail
