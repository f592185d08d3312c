// What durable runs and sessions leave behind.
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
  std::string session_id;  // empty unless it carries a session's memory
  RunStatus status = RunStatus::ok;
  std::string error;
  Time time;                  // of the last change of status
  std::vector<Pause> pauses;  // by context
};

// One finished node of a durable run. The checkpoints up to any sequence number are a consistent snapshot.
struct Checkpoint {
  std::uint64_t sequence = 0;  // from 1, with no gaps
  Time time;
  std::string node;
  Context context;
  Map outputs;                       // by variable, as plain data
  std::vector<std::string> changed;  // for an update of memory: the fields, and the rules that fired
  std::vector<RuleFiring> firings;
};

struct SessionVersion {
  enum class Cause : std::uint8_t { start, run, update, rollback, fork };

  std::uint64_t number = 0;  // from 1
  Time time;                 // never before that of the version before
  Cause cause = Cause::start;
  std::string source;  // a request id, a skill, the version rolled back to, "session@version" or "run#checkpoint"
  std::vector<std::string> changed;
  std::vector<RuleFiring> firings;
};

}  // namespace cellflow
