// What the rows of a durable run hold, and how each is encoded. docs/database.md describes the format. A value that the
// first release did not write comes last in its list, and may be missing.
#pragma once

#include <cellflow/history.hpp>
#include <cellflow/value.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cellflow::detail {

// The parts of a plan that its checkpoints depend on.
struct PlanRecord {
  struct Node {
    std::string path;
    std::vector<std::string> outputs;
    bool updates_memory = false;
    bool is_helper = false;

    // A digest of what the node is and reads, which adding other nodes leaves as it is. The first release had none.
    std::optional<std::uint64_t> definition{};
  };

  Value to_value() const;
  static PlanRecord from_value(const Value& value);

  // Returns what Plan::version() does.
  std::string version() const;

  std::string workflow() const;

  std::vector<Node> nodes{};

  // Has the form {"the node g.a": {"type": ..., ...}, ...}. Two plans whose traits differ count as different plans. The
  // first is that of the workflow itself.
  Map traits{};

  // The same for the text of a workflow file. It is empty for any other plan, and in the first release.
  Map source{};
};

// The starting point of a durable run.
struct RunHeader {
  Value to_value() const;
  static RunHeader from_value(const Value& value);

  std::string plan{};  // the name of its PlanRecord
  std::string session_id{};
  std::string user_id{};
  std::vector<std::string> tags{};
  Map inputs{};
  Map memory{};  // the fields whose values differ from those in the session's version
};

// A pause or a sleep that a durable run has reached.
struct WaitingNode {
  Value to_value() const;
  static WaitingNode from_value(const Value& value);

  // Returns the key of the node's entry.
  std::string key() const;

  // Returns the answer as its answer_type has it. Throws TypeError.
  Value checked_answer(const Value& answer) const;

  Pause pause;  // for a sleep, expires_at is its end
  std::uint32_t node = 0;
  std::optional<std::uint64_t> digest{};  // the digest to store in the entry for the node's answer
  bool is_sleep = false;

  // The `type` that a workflow file gives the pause, or empty. It is saved, so that no plan is needed to check an
  // answer.
  std::string answer_type{};
};

// Sorts by context, and then by node.
void sort_by_place(std::vector<WaitingNode>& waiting);

std::vector<Pause> pauses_among(const std::vector<WaitingNode>& waiting);
std::optional<Time> earliest_end_of(const std::vector<WaitingNode>& waiting);

// The stored status of a durable run.
struct RunRecord {
  Value to_value() const;
  static RunRecord from_value(const std::string& request_id, const Value& value);

  bool is_finished() const noexcept { return status == RunStatus::ok && !collected_failures; }

  std::string request_id{};
  std::string workflow{};
  std::string session_id{};            // empty unless the run uses a session's memory
  std::uint64_t base_version = 0;      // the session version that the run started from; 0 if there was none
  std::uint64_t produced_version = 0;  // 0 until an attempt has ended ok
  RunStatus status = RunStatus::running;
  std::string error{};
  Time time{};
  bool collected_failures = false;
  std::vector<WaitingNode> waiting{};  // as its last attempt ended; see RunLog::waiting()

  std::string plan{};                // as in the header; empty in the first release
  bool has_started = true;           // if not, it has no base version yet
  std::optional<Time> timer{};       // the time of its timer, if it can have one
  std::uint64_t place_in_line = 0;   // the number of its row in its session's line, or 0
  std::uint32_t crashes = 0;         // in a row and without a new checkpoint, before its last attempt began
  std::uint64_t entries_before = 0;  // how many it had when that attempt began
  bool is_withdrawn = false;         // whether Runtime::cancel() has ended it
};

// A call of run(), submit() or a resume for a durable run. Its row lasts from its acceptance to the end of its attempt,
// so the rows that a new Runtime finds are those of the runs that were interrupted.
struct SavedRequest {
  struct Answer {
    std::string node;
    Context context;
    Value value;
  };

  Value to_value() const;
  static SavedRequest from_value(const std::string& request_id, std::uint64_t serial, const Value& value);

  std::string request_id{};
  std::uint64_t serial = 0;  // rises with each request, and is about the time in nanoseconds
  std::string workflow{};
  std::string plan{};                 // empty for a resume, which leaves the plan to the run's record
  std::string session_id{};           // as in RunRecord
  std::optional<RunHeader> header{};  // is set if the run may have none yet
  std::vector<Answer> answers{};
};

}  // namespace cellflow::detail
