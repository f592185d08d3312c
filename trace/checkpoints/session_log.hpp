#pragma once

#include <cellflow/history.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "trace/store/checkpoint_store.hpp"

namespace cellflow::detail {

// The row that describes a session's latest state.
struct SessionHead {
  std::uint64_t version = 0;  // 0 until the session has a version
  Time time{};
  std::vector<std::string> fields{};  // every field that was ever stored
  std::string paused_run{};
};

// Reads and writes the rows of one session. Each field has its own history, with a row only for the versions in which
// the field changed. Reading a version therefore takes one lookup for each field, however many versions there are.
//
// Threads: any number may read and prune. Only the caller that has exclusive use of the session may add versions.
class SessionLog {
 public:
  SessionLog(const CheckpointReader& store, std::string id) noexcept : store_(store), id_(std::move(id)) {}

  // Returns up to `limit` session ids in order, starting at `first`.
  static std::vector<std::string> ids(const CheckpointReader& store, const std::string& first, std::size_t limit);

  const std::string& id() const noexcept { return id_; }

  SessionHead head() const;
  void put_head(Changes& changes, const SessionHead& head) const;

  // Returns {"layer.field": value, ...}. Throws CheckpointError for a version that was pruned or never made.
  Map fields_at(std::uint64_t version) const;

  // Returns the field's delta in `version` (see deltas.hpp), or null if the field did not change.
  Value delta(const std::string& field, std::uint64_t version) const;

  // Advances `head` to a new version, and adds the rows of both to `changes`. The number, the time and the changed
  // fields of `version` are filled in here.
  void add_version(Changes& changes, SessionHead& head, const Map& deltas, SessionVersion version) const;

  std::vector<SessionVersion> history(std::uint64_t first, std::size_t limit) const;

  // Returns the last version that was made at or before `time` and has not been pruned.
  std::optional<std::uint64_t> version_at(Time time) const;

  // The session's line holds the runs that wait for its paused run to end, in the order of their places.
  struct InLine {
    std::uint64_t place;
    std::string request_id;
    std::string plan;
  };
  std::optional<InLine> first_in_line() const;
  // Returns the run's place, which is higher than the one given if the line has a later one.
  std::uint64_t join_line(Changes& changes, const InLine& run) const;
  void leave_line(Changes& changes, std::uint64_t place) const;

  // Erases the rows that are not needed by the version `first_kept` or any later version.
  void prune(Changes& changes, std::uint64_t first_kept) const;

 private:
  // Returns the field's deltas from `version` back to the last whole value, newest first, and the version of that whole
  // value.
  std::pair<List, std::uint64_t> deltas_up_to(const std::string& field, std::uint64_t version) const;

  const CheckpointReader& store_;
  std::string id_;
};

}  // namespace cellflow::detail
