#pragma once

#include <cellflow/history.hpp>
#include <optional>
#include <string>
#include <vector>

#include "trace/store/checkpoint_store.hpp"

namespace cellflow::detail {

struct SessionHead {
  std::uint64_t version = 0;  // 0 until the session has one
  Time time{};
  std::vector<std::string> fields{};  // all that were ever stored
  std::string paused_run{};
};

// One session's rows. Each field has a history of its own, with a row only where it changed, so any version is found
// with one look-up for each field, however many versions there are.
//
// Threads: any number may read and prune. Versions are added only by the holder of the session's turn.
class SessionLog {
 public:
  SessionLog(const CheckpointReader& store, std::string id) noexcept : store_(store), id_(std::move(id)) {}

  // A page of the ids from `first` on.
  static std::vector<std::string> ids(const CheckpointReader& store, const std::string& first, std::size_t limit);

  const std::string& id() const noexcept { return id_; }

  SessionHead head() const;
  void put_head(Changes& changes, const SessionHead& head) const;

  // {"layer.field": value, ...}. Throws CheckpointError for a version that was pruned or never made.
  Map fields_at(std::uint64_t version) const;

  // How the field changed in that version, as deltas.hpp has it; or null.
  Value delta(const std::string& field, std::uint64_t version) const;

  // Moves `head` on, and puts it. Of `version`, the number, the time and the changed fields are filled in here.
  void add_version(Changes& changes, SessionHead& head, const Map& before, const Map& after,
                   SessionVersion version) const;

  std::vector<SessionVersion> history(std::uint64_t first, std::size_t limit) const;

  // The last one made at or before `time`, of those that are kept.
  std::optional<std::uint64_t> version_at(Time time) const;

  // Erases what no version from `first_kept` on needs.
  void prune(Changes& changes, std::uint64_t first_kept) const;

 private:
  // The field's deltas, newest first, back to the last whole value, with that one's version.
  std::pair<List, std::uint64_t> deltas_up_to(const std::string& field, std::uint64_t version) const;

  const CheckpointReader& store_;
  std::string id_;
};

}  // namespace cellflow::detail
