#pragma once

#include <atomic>
#include <cellflow/runtime.hpp>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "runtime/durable/turns.hpp"
#include "runtime/http/server.hpp"
#include "runtime/serve/run_documents.hpp"
#include "runtime/serve/served_workflow.hpp"

namespace cellflow::detail {

// The routes of `cellflow serve`. docs/serving.md describes them.
//
// Threads: any number.
class Service {
 public:
  // The arguments must outlive the Service.
  Service(Runtime& runtime, const std::vector<ServedWorkflow>& workflows, const ServeFlags& flags) noexcept
      : runtime_(runtime), workflows_(workflows), flags_(flags) {}

  void add_routes(http::Server& server);

  // Ends the streams of events, and the waits of repeated requests. Relaxed: the flag publishes nothing.
  void stop() noexcept { is_stopping_.store(true, std::memory_order_relaxed); }

 private:
  using Reply = http::Reply;

  Reply start_run(const http::Request& request);
  Reply answer(const http::Request& request);
  Reply cancel(const std::string& request_id);
  Reply events(const http::Request& request);

  const ServedWorkflow* newest(const std::string& name) const noexcept;
  const ServedWorkflow* workflow_of(const SavedRun& run) const noexcept;
  bool is_same_request(const SavedRun& run, const std::string& workflow, const Inputs& inputs) const;
  Reply reply_when_ended(const RunHandle& run);
  Reply reply_once_idle(const std::string& request_id) const;
  Reply reply_with(const std::string& request_id, std::optional<int> status = std::nullopt) const;
  std::chrono::steady_clock::time_point deadline() const noexcept;
  bool is_stopping() const noexcept { return is_stopping_.load(std::memory_order_relaxed); }  // Relaxed: see stop().

  Runtime& runtime_;
  const std::vector<ServedWorkflow>& workflows_;
  const ServeFlags& flags_;

  // A request holds its run's turn from its look at the database until its own change is saved.
  Turns turns_{"request"};
  std::atomic<std::size_t> streams_{0};
  std::atomic<bool> is_stopping_{false};
};

}  // namespace cellflow::detail
