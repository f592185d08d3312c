// The types that describe the stored history of durable runs and sessions.
#pragma once

#include <cellflow/context.hpp>
#include <cellflow/rules.hpp>
#include <cellflow/value.hpp>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cellflow {

using Time = std::chrono::system_clock::time_point;

// A Result has one of the first four. A `queued` run was accepted and saved, and has yet to start or to go on.
enum class RunStatus : std::uint8_t { ok, failed, cancelled, paused, running, crashed, queued };

std::string_view to_string(RunStatus status) noexcept;

// A node that waits for an answer.
struct Pause {
  std::string node;
  Context context;
  Value question;                    // as plain data
  std::optional<Time> expires_at{};  // is set if the pause has a timeout
};

// A durable run, as its latest attempt left it.
struct SavedRun {
  std::string request_id;
  std::string workflow;
  std::string session_id;  // empty unless the run uses a session's memory
  RunStatus status = RunStatus::ok;
  std::string error;
  Time time;                       // when the status last changed
  std::vector<Pause> pauses;       // sorted by context
  std::string version{};           // the Plan::version() that the run needs
  std::optional<Time> wakes_at{};  // when its next sleep ends, or its next pause expires
};

// Chooses saved runs. A member that is left empty matches every run.
struct SavedRunFilter {
  std::string workflow{};
  std::string version{};
  std::string session_id{};
  std::optional<RunStatus> status{};

  // Runs come in the order of their request ids. For the next page, give the last id of this one as `after`.
  std::string after{};
  std::size_t limit = SIZE_MAX;
};

// One finished node of a durable run. The checkpoints up to any sequence number are a consistent snapshot.
struct Checkpoint {
  std::uint64_t sequence = 0;  // from 1, with no gaps
  Time time;
  std::string node;
  Context context;
  Map outputs;                       // by variable, as plain data
  std::vector<std::string> changed;  // for a memory update, the fields that changed
  std::vector<RuleFiring> firings;   // for a memory update, the rules that fired
};

struct SessionVersion {
  enum class Cause : std::uint8_t { start, run, update, rollback, fork };

  std::uint64_t number = 0;  // counted from 1
  Time time;                 // never earlier than the time of the previous version
  Cause cause = Cause::start;
  std::string source;  // a request id, a skill, the version rolled back to, "session@version" or "run#checkpoint"
  std::vector<std::string> changed;
  std::vector<RuleFiring> firings;
};

}  // namespace cellflow
