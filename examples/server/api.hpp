// The triage workflow as a JSON API. This is all of the server that uses cellflow, and it knows nothing of sockets.
#pragma once

#include <cellflow/runtime.hpp>
#include <chrono>
#include <string>
#include <string_view>

#include "runtime/http/server.hpp"
#include "triage/workflow.hpp"

namespace server {

using cellflow::http::Reply;

// Threads: any number.
class Api {
 public:
  Api(cellflow::Runtime& runtime, std::chrono::milliseconds deadline, std::chrono::milliseconds delay);

  // One run. `action` is "assess", "recheck" or "steps", and an empty `session` means none. It throws what
  // Runtime::run() does.
  Reply act(const std::string& session, std::string_view action, const std::string& json,
            const std::string& traceparent) const;

  Reply memory(const std::string& session) const;
  Reply history(const std::string& session) const;

 private:
  cellflow::Runtime& runtime_;
  std::chrono::milliseconds deadline_;
  triage::Fields fields_;
  cellflow::MemoryManager manager_ = triage::make_manager(fields_);

  // Compiled once, and shared by all requests.
  cellflow::Plan assess_;
  cellflow::Plan recheck_ = triage::make_recheck_plan(fields_, manager_);
  cellflow::Plan step_ = triage::make_step_plan(fields_, manager_);
};

}  // namespace server
