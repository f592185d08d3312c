#pragma once

#include <cellflow/history.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/checkpoints/entry.hpp"
#include "trace/checkpoints/run_rows.hpp"
#include "trace/store/checkpoint_store.hpp"

namespace cellflow::detail {

// Reads and writes the rows of one durable run.
//
// Threads: any number may read. Only the caller that has exclusive use of the run may write.
class RunLog {
 public:
  using VisitEntry = std::function<void(std::uint64_t sequence, std::string_view entry)>;

  RunLog(const CheckpointReader& store, std::string request_id) noexcept : store_(store), id_(std::move(request_id)) {}

  // Returns up to `limit` runs in order of request id, starting at the id `first`.
  static std::vector<RunRecord> records(const CheckpointReader& store, const std::string& first, std::size_t limit);

  // Visits the runs from the id `first` on, for as long as `visit` returns true.
  static void for_each_record(const CheckpointReader& store, const std::string& first,
                              const std::function<bool(RunRecord& record)>& visit);

  // Returns the requests of all runs, in order of request id.
  static std::vector<SavedRequest> all_requests(const CheckpointReader& store);

  // Throws CheckpointError if there is no such plan.
  static PlanRecord plan(const CheckpointReader& store, const std::string& name);

  std::optional<RunRecord> find_record() const;

  // record() and header() throw CheckpointError if there is no such run.
  RunRecord record() const;
  RunHeader header() const;

  std::string plan_name(const RunRecord& record) const { return record.plan.empty() ? header().plan : record.plan; }

  // Returns the requests for this run that have not ended, oldest first.
  std::vector<SavedRequest> requests() const;

  // Returns the nodes that wait, sorted by place. An attempt that is going on, or has crashed, has a row for each wait
  // that it has begun or seen answered, and those count too.
  std::vector<WaitingNode> waiting(const RunRecord& record) const;

  // The same, but without the pauses for which one of the `requests` has an answer.
  std::vector<WaitingNode> unanswered(const RunRecord& record, const std::vector<SavedRequest>& requests) const;

  // Only a plan with PlanVersion::saves_outputs leaves these.
  std::optional<Map> outputs() const;

  // Visits the entries that come after the number `after`, up to the number `last`. Returns the number of the last one
  // that it has seen. Throws CheckpointError if `last` is given, and the run has fewer.
  std::uint64_t for_each_entry(const VisitEntry& visit, std::uint64_t after = 0, std::uint64_t last = UINT64_MAX) const;

  std::vector<Checkpoint> checkpoints(std::uint64_t after = 0) const;

  // These return the memory's fields at the start of the run, and after the checkpoint `sequence`.
  Map base_memory(const RunHeader& header, const RunRecord& record) const;
  Map memory_at(std::uint64_t sequence) const;

  void put_header(Changes& changes, const RunHeader& header) const;
  void put_record(Changes& changes, RunRecord& record) const;  // also sets `record.time`
  void put_outputs(Changes& changes, const Map& outputs) const;
  void put_request(Changes& changes, const SavedRequest& request) const;
  void erase_request(Changes& changes, std::uint64_t serial) const;

  // Adds an entry to the last of the changes if that is a block of entries with room, and otherwise as a new block.
  void put_entry(Changes& changes, std::uint64_t sequence, std::string_view entry) const;

  // These three are for the rows that waiting() reads.
  void put_open_wait(Changes& changes, const WaitingNode& node) const;
  void put_answered_wait(Changes& changes, const WaitingNode& node) const;
  void erase_waits(Changes& changes) const;

  // Leaves the run's requests, its timer and its place in a session's line.
  void erase(Changes& changes) const;

 private:
  Value need(RowKind kind) const;

  const CheckpointReader& store_;
  std::string id_;
};

}  // namespace cellflow::detail
