#pragma once

#include <cellflow/history.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/checkpoints/entry.hpp"
#include "trace/store/checkpoint_store.hpp"

namespace cellflow::detail {

// The parts of a plan that its checkpoints depend on.
struct PlanRecord {
  struct Node {
    std::string path;
    std::vector<std::string> outputs;
    bool updates_memory = false;
  };

  Value to_value() const;
  static PlanRecord from_value(const Value& value);

  std::vector<Node> nodes;
  // Has the form {"the node g.a": {"type": ..., ...}, ...}. Two plans whose traits differ count as different plans.
  Map traits;
};

// The starting point of a durable run. The header is written once.
struct RunHeader {
  static RunHeader from_bytes(std::string_view bytes);
  std::string plan{};  // the name of its PlanRecord
  std::string session_id{};
  std::string user_id{};
  std::vector<std::string> tags{};
  Map inputs{};
  Map memory{};  // the fields whose values differ from those in the session's version
};

// A paused node of a durable run.
struct WaitingNode {
  Pause pause;
  std::uint32_t node = 0;
  std::optional<std::uint64_t> digest;  // the digest to store in the entry for the node's answer
};

// The stored status of a durable run.
struct RunRecord {
  SavedRun summary() const;

  std::string request_id{};
  std::string workflow{};
  std::string session_id{};            // empty unless the run uses a session's memory
  std::uint64_t base_version = 0;      // the session version that the run started from; 0 if there was none
  std::uint64_t produced_version = 0;  // 0 until an attempt has ended ok
  RunStatus status = RunStatus::running;
  std::string error{};
  Time time{};
  bool collected_failures = false;
  std::vector<WaitingNode> waiting{};
};

// The committed entries of a run, in sequence order.
class Entries {
 public:
  explicit Entries(std::vector<Row> blocks = {});
  Entries(const Entries&) = delete;
  Entries(Entries&&) = default;
  Entries& operator=(const Entries&) = delete;
  Entries& operator=(Entries&&) = default;
  ~Entries() = default;

  const std::vector<std::string_view>& all() const noexcept { return entries_; }

 private:
  std::vector<Row> blocks_;
  std::vector<std::string_view> entries_;
};

// Reads and writes the rows of one durable run.
//
// Threads: any number may read. Only the caller that has exclusive use of the run may write.
class RunLog {
 public:
  RunLog(const CheckpointReader& store, std::string request_id) noexcept : store_(store), id_(std::move(request_id)) {}

  // Returns up to `limit` runs in order of request id, starting at the id `first`.
  static std::vector<RunRecord> records(const CheckpointReader& store, const std::string& first, std::size_t limit);

  std::optional<RunRecord> find_record() const;

  // record(), header() and plan() throw CheckpointError if there is no such run.
  RunRecord record() const;
  RunHeader header() const;
  PlanRecord plan(const RunHeader& header) const;

  Entries entries() const;

  // Returns the first `sequence` entries. Throws CheckpointError if the run has fewer.
  std::span<const std::string_view> prefix(const Entries& entries, std::uint64_t sequence) const;

  std::vector<Checkpoint> checkpoints() const;

  // These return the memory's fields at the start of the run, and after the checkpoint `sequence`.
  Map base_memory(const RunHeader& header, const RunRecord& record) const;
  Map memory_at(std::uint64_t sequence) const;

  void put_header(Changes& changes, const RunHeader& header) const;
  void put_record(Changes& changes, RunRecord& record) const;  // also sets `record.time`
  void put_entries(Changes& changes, std::uint64_t first_sequence, std::span<const std::string_view> entries) const;
  void erase(Changes& changes) const;

 private:
  Value need(RowKind kind, const std::string& name) const;

  const CheckpointReader& store_;
  std::string id_;
};

}  // namespace cellflow::detail
