#include "runtime/batch/saved_results.hpp"

#include <algorithm>

namespace cellflow::detail {

SavedResults::SavedResults(CheckpointStore& store, const std::string& workflow, Earlier earlier,
                           const GoneEntries* gone)
    : store_(store),
      gone_(gone),
      is_in_order_(earlier == Earlier::in_order),
      tail_(earlier == Earlier::none ? CheckpointStore::Tail{.name = workflow, .kind = RowKind::batch_results}
                                     : end_of_log(store, RowKind::batch_results, workflow)),
      this_run_(KeyRange::numbers(tail_.kind, workflow, "", tail_.next_sequence, UINT64_MAX)) {
  if (earlier != Earlier::none)
    cursor_.emplace(store, KeyRange::numbers(tail_.kind, workflow, "", 0, tail_.next_sequence));
}

// Only the first call counts.
void SavedResults::start_saving_anew(std::uint64_t index) {
  if (first_saved_anew_.load(std::memory_order_relaxed) != UINT64_MAX) return;  // Relaxed: see needs_saving_again().
  first_saved_anew_.store(index, std::memory_order_relaxed);                    // Relaxed: the same.
  if (cursor_ && cursor_->peek()) erasure_ = cursor_->erasure_of_rest();
}

std::optional<std::string> SavedResults::look_up(const RecordKey& key) {
  std::optional<std::string> result = index_ ? index_->find(key) : std::nullopt;
  return result || gone_ == nullptr ? result : gone_->find(key);
}

std::optional<std::string> SavedResults::find(const InputRecord& record) {
  const std::optional<LogEntry> entry = cursor_ ? cursor_->peek() : std::nullopt;
  // A failed record has an entry only to keep the order. Unless the log is in order, a later entry may be its success.
  if (entry && entry->key == record.key.bytes() && (entry->value || is_in_order_)) {
    std::optional<std::string> result(entry->value);
    if (!result) start_saving_anew(record.index);
    cursor_->advance();  // NOLINT(bugprone-unchecked-optional-access): checked above
    return result;
  }
  start_saving_anew(record.index);
  if (entry && cursor_) index_ = cursor_->index_rest();
  cursor_.reset();
  std::optional<std::string> result = look_up(record.key);
  if (record.old_key == nullptr) return result;
  // The old entry is looked for in any case, so that it counts as used.
  RecordKey old_key;
  std::ranges::copy(*record.old_key, old_key.data.begin());
  const std::optional<std::string> old_result = look_up(old_key);
  return result ? result : old_result;
}

void SavedResults::append(std::string_view block) {
  const std::lock_guard lock(mutex_);
  if (!is_discarded_) store_.append(tail_, block);
}

void SavedResults::discard_this_run() {
  const std::lock_guard lock(mutex_);
  is_discarded_ = true;
  store_.write({this_run_});
}

bool SavedResults::finish(Changes& changes) {
  start_saving_anew(UINT64_MAX);
  changes.insert(changes.end(), erasure_.begin(), erasure_.end());
  if (gone_ == nullptr) return false;
  if (cursor_ && cursor_->peek()) index_ = cursor_->index_rest();
  return index_ && gone_->add_unused(*index_);
}

}  // namespace cellflow::detail
