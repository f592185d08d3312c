// What the server says of runs and sessions. All of it is read from the database, so it is the same after a restart.
#pragma once

#include <cellflow/runtime.hpp>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "runtime/http/server.hpp"

namespace cellflow::detail {

struct RunDocument {
  // Returns nothing if there is no such run.
  static std::optional<RunDocument> read(const Runtime& runtime, const std::string& request_id);

  bool has_ended() const noexcept {
    return run.status == RunStatus::ok || run.status == RunStatus::failed || run.status == RunStatus::cancelled;
  }
  bool is_under_way() const noexcept { return run.status == RunStatus::running || is_about_to_go_on; }

  Value to_value() const;

  SavedRun run;  // a run that was interrupted reads `queued` here
  std::optional<Map> outputs{};
  bool is_about_to_go_on = false;
  bool has_passed_deadline = false;
};

// Sends a server-sent event for each of the run's checkpoints after `after`, as they come. Once the run has ended or
// waits, or `is_stopping` returns true, it sends the run's document and returns.
void send_events(const Runtime& runtime, const std::string& request_id, std::uint64_t after,
                 const std::function<bool()>& is_stopping, const http::Reply::Send& send);

// Returns nothing if there is no such session.
std::optional<Value> session_document(const Runtime& runtime, const std::string& session_id);

}  // namespace cellflow::detail
