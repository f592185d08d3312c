#pragma once

#include <cellflow/history.hpp>
#include <optional>
#include <string>
#include <vector>

#include "trace/checkpoints/entry.hpp"
#include "trace/store/checkpoint_store.hpp"

namespace cellflow::detail {

// A plan, as far as its checkpoints depend on it.
struct PlanRecord {
  struct Node {
    std::string path;
    std::vector<std::string> outputs;
    bool updates_memory = false;
  };

  Value to_value() const;
  static PlanRecord from_value(const Value& value);

  std::vector<Node> nodes;
  Map traits;  // {"the node g.a": {"type": ..., ...}, ...}; a plan whose traits differ is another plan
};

// What a durable run starts from. It is written once.
struct RunHeader {
  static RunHeader from_bytes(std::string_view bytes);
  std::string plan{};  // the name of its PlanRecord
  std::string session_id{};
  std::string user_id{};
  std::vector<std::string> tags{};
  Map inputs{};
  Map memory{};  // by field, where it is not as the session's version has it
};

struct WaitingNode {
  Pause pause;
  std::uint32_t node = 0;
  std::optional<std::uint64_t> digest;  // for its answer's entry
};

struct RunRecord {
  SavedRun summary() const;

  std::string request_id{};
  std::string workflow{};
  std::string session_id{};            // empty unless it carries the session's memory
  std::uint64_t base_version = 0;      // of that session; 0 if it had none
  std::uint64_t produced_version = 0;  // 0 until an attempt has ended ok
  RunStatus status = RunStatus::running;
  std::string error{};
  Time time{};
  bool collected_failures = false;
  std::vector<WaitingNode> waiting{};
};

// The committed entries of a run, in sequence.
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

// One durable run's rows.
//
// Threads: any number may read. Only the holder of the run's turn writes.
class RunLog {
 public:
  RunLog(const CheckpointReader& store, std::string request_id) noexcept : store_(store), id_(std::move(request_id)) {}

  // A page of the runs whose request ids are from `first` on.
  static std::vector<RunRecord> records(const CheckpointReader& store, const std::string& first, std::size_t limit);

  std::optional<RunRecord> find_record() const;

  // These throw CheckpointError if there is no such run.
  RunRecord record() const;
  RunHeader header() const;
  PlanRecord plan(const RunHeader& header) const;

  Entries entries() const;

  // Throws CheckpointError unless the run has got as far as `sequence`.
  std::span<const std::string_view> prefix(const Entries& entries, std::uint64_t sequence) const;

  std::vector<Checkpoint> checkpoints() const;

  // The memory's fields at the start, and after the checkpoint `sequence`.
  Map base_memory(const RunHeader& header, const RunRecord& record) const;
  Map memory_at(std::uint64_t sequence) const;

  void put_header(Changes& changes, const RunHeader& header) const;
  void put_record(Changes& changes, RunRecord& record) const;  // sets its time
  void put_entries(Changes& changes, std::uint64_t first_sequence, std::span<const std::string_view> entries) const;
  void erase(Changes& changes) const;

 private:
  Value need(RowKind kind, const std::string& name) const;

  const CheckpointReader& store_;
  std::string id_;
};

}  // namespace cellflow::detail
