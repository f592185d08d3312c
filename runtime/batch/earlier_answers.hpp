#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/batch/saved_log.hpp"
#include "runtime/batch/scratch_index.hpp"
#include "runtime/calls/saved_calls.hpp"

namespace cellflow::detail {

// The value of one entry in a log of answers. docs/database.md describes its format.
struct SavedAnswer {
  // The views of the result point into `bytes`.
  static SavedAnswer decode(std::string_view bytes);
  std::string encode() const;

  bool is_of_first_release() const noexcept { return first_run == 0; }

  RecordKey request{};
  RecordKey record{};
  std::uint64_t layout = 0;  // two record keys can be compared only if this digest is the same for both
  std::uint64_t node = 0;
  std::uint64_t position = 0;

  // These two name the call that was really made. They stay the same when its answer is saved again under another key.
  std::uint64_t first_run = 0;
  std::uint64_t serial = 0;

  std::uint64_t run = 0;  // the run that has written this entry, counted from 1
  std::string_view answer{};
};

// An index of the answers that earlier runs of a batch have saved.
//
// A call is usually found by its exact key. But an edit of the workflow can change that key though the request is the
// same: by renaming the node, say, or by reading one more column, which changes the key of every record. So once the
// workflow has changed, a call may also *take over* an answer to the same request. That must be its own node's, or that
// of a node which the workflow no longer has. Each answer still serves one call.
//
// Threads: one at a time.
class EarlierAnswers : private ScratchDatabase {
 public:
  // What the workflow is like today.
  struct Today {
    std::uint64_t layout;
    std::set<std::uint64_t> nodes;  // see CallKey::node
    bool has_changed;               // since the batch began
  };

  // Each range of rows is a part of one log. The gone entries are read too if the workflow has changed.
  EarlierAnswers(const CheckpointStore& store, const std::vector<KeyRange>& logs, const GoneEntries& gone, Today today);

  struct Found {
    std::string entry;
    bool must_be_saved_again;  // whether the entry lacks today's keys; it then counts as replaced
  };

  std::optional<Found> find(const CallKey& key);

  enum class Use : std::uint8_t {
    none,
    used,
    copied,    // it has been saved again, with the same exact key
    replaced,  // a newer entry stands for the same call or the same answer, so it cannot be found
  };

  // Visits the entries of the logs.
  using Visit = std::function<void(const std::string& log, std::string_view key, std::string_view entry, Use use)>;
  void for_each(const Visit& visit);

 private:
  void add(const std::string& log, const LogEntry& entry);
  void mark_replaced(const char* query);
  std::optional<Found> find_exact(const RecordKey& key);
  std::optional<Found> take_over(Statement& search, const RecordKey& key);

  const Today today_;
  std::size_t gone_rows_ = 0;  // the first rows, which come from the gone entries
  std::vector<Use> uses_;      // for each row
  Statement insert_{connection_, "INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?, ?, ?)"};
  Statement by_exact_{connection_, "SELECT rowid, entry FROM answers WHERE exact = ?"};
  Statement by_alias_{connection_, "SELECT rowid, entry FROM answers WHERE alias = ? ORDER BY rowid"};
  Statement by_request_{connection_, "SELECT rowid, entry FROM answers WHERE request = ? ORDER BY rowid"};
  Statement withdraw_{connection_, "UPDATE answers SET alias = NULL, request = NULL WHERE rowid = ?"};
};

}  // namespace cellflow::detail
