// The types that describe the stored history of durable runs and sessions.
#pragma once

#include <cellflow/context.hpp>
#include <cellflow/rules.hpp>
#include <cellflow/value.hpp>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cellflow {

using Time = std::chrono::system_clock::time_point;

// A Result is never `running` or `crashed`.
enum class RunStatus : std::uint8_t { ok, failed, cancelled, paused, running, crashed };

std::string_view to_string(RunStatus status) noexcept;

// A node that waits for an answer.
struct Pause {
  std::string node;
  Context context;
  Value question;  // as plain data
};

// A durable run, as its latest attempt left it.
struct SavedRun {
  std::string request_id;
  std::string workflow;
  std::string session_id;  // empty unless the run uses a session's memory
  RunStatus status = RunStatus::ok;
  std::string error;
  Time time;                  // when the status last changed
  std::vector<Pause> pauses;  // sorted by context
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
