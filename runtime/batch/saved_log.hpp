// What a batch's log of results and its logs of answers have in common. docs/database.md describes their format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "runtime/batch/scratch_index.hpp"
#include "runtime/records/record.hpp"
#include "state/encoding/binary.hpp"
#include "trace/store/checkpoint_store.hpp"

namespace cellflow::detail {

struct LogEntry {
  std::string_view key;
  std::optional<std::string_view> value;  // absent for a failed record
};

// The first byte of a saved answer. No result starts with it, nor does an answer of the first release.
inline constexpr char answer_mark = '\xFF';

// Returns the name of the rows that hold a workflow's answers from one source; see SavedCalls.
std::string name_of_answers(const std::string& workflow, const std::string& source);

// Returns the range that has a workflow's rows of this kind, from all sources.
KeyRange rows_of_all_sources(RowKind kind, const std::string& workflow);

void put_log_entry(std::string& block, const RecordKey& key, std::optional<std::string_view> value);

// Returns the position after the last row of a log.
CheckpointStore::Tail end_of_log(const CheckpointStore& store, RowKind kind, const std::string& name);

// Reads the entries of a range of rows, in order.
//
// Threads: one at a time.
class LogCursor {
 public:
  LogCursor(const CheckpointStore& store, KeyRange rows) noexcept : store_(&store), unread_(std::move(rows)) {}

  // Returns the entry at the cursor, or nothing at the end. Its views are valid until the next call.
  std::optional<LogEntry> peek();

  // Moves past the entry that peek() has returned.
  void advance() noexcept { taken_ = next_; }

  // Returns the changes that erase the entry that peek() has returned, and all later ones of the range.
  Changes erasure_of_rest() const;

  // Reads the rest of the range into an index.
  std::unique_ptr<ScratchIndex> index_rest();

 private:
  const CheckpointStore* store_;
  KeyRange unread_;
  Row row_{{RowKind::batch}, {}};
  std::size_t taken_ = 0;
  std::size_t next_ = 0;
};

// The results and answers of records that have left the input. Each has a row of its own, so however many there are,
// they cost a run nothing unless it asks for one. They are kept in case a record comes back, until they are pruned.
//
// Threads: any number.
class GoneEntries {
 public:
  GoneEntries(CheckpointStore& store, std::string workflow, bool resumes);

  // Whether there were any when this run began.
  bool has_earlier() const noexcept { return has_earlier_; }
  std::optional<std::string> find(const RecordKey& key) const;

  void add(std::string_view key, std::string_view value) const;

  // Adds the entries of the index that have never been found in it. Returns whether there were any.
  bool add_unused(ScratchIndex& index) const;

  void for_each(const std::function<void(const Row&)>& visit) const;

  // Erases the results, and keeps the answers. Returns after the commit.
  void erase_results() const;

 private:
  CheckpointStore& store_;
  const std::string workflow_;
  const bool has_earlier_;
  const std::int64_t start_ns_;
};

}  // namespace cellflow::detail
