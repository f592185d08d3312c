#include "runtime/batch/saved_answers.hpp"

#include <utility>
#include <vector>

namespace cellflow::detail {
namespace {

// No workflow has a control character in its name.
constexpr char before_source = '\n';

}  // namespace

KeyRange SavedAnswers::all_rows(const std::string& workflow) {
  return {.from = {RowKind::batch_calls, workflow},
          .to = {RowKind::batch_calls, workflow + static_cast<char>(before_source + 1)}};
}

SavedAnswers::SavedAnswers(CheckpointStore& store, std::string workflow, bool resumes, const GoneEntries& gone)
    : store_(store), workflow_(std::move(workflow)), gone_(gone) {
  if (!resumes) return;
  KeyRange unread = all_rows(workflow_);
  for (;;) {
    const std::vector<Row> first = store.read(unread, 1, CheckpointStore::Order::ascending);
    if (first.empty()) break;
    const std::string& name = first[0].key.name;
    const CheckpointStore::Tail end = end_of_log(store, RowKind::batch_calls, name);
    logs_.emplace(name, Log{.tail = end, .first_of_this_run = end.next_sequence});
    unread.from = KeyRange::named(RowKind::batch_calls, name).to;
  }
  if (!logs_.empty()) index_ = LogCursor(store, all_rows(workflow_)).index_rest();
}

std::string SavedAnswers::log_name(const std::string& source) const {
  return source.empty() ? workflow_ : workflow_ + before_source + source;
}

SavedAnswers::Log& SavedAnswers::log_named(const std::string& name) {
  const auto found = logs_.find(name);
  if (found != logs_.end()) return found->second;
  const CheckpointStore::Tail start{.name = name, .kind = RowKind::batch_calls};
  return logs_.emplace(name, Log{.tail = start, .first_of_this_run = start.next_sequence}).first->second;
}

std::optional<std::string> SavedAnswers::find(const RecordKey& key) {
  if (index_) {
    const std::lock_guard lock(mutex_);
    if (std::optional<std::string> answer = index_->find(key)) return answer;
  }
  return gone_.find(key);
}

void SavedAnswers::add(const std::string& source, const RecordKey& key, std::string_view answer) {
  std::string entry;
  put_log_entry(entry, key, answer);
  const std::string name = log_name(source);
  const std::lock_guard lock(mutex_);
  Log& log = log_named(name);
  if (!log.is_discarded) store_.append(log.tail, entry);
}

void SavedAnswers::discard_this_run(const std::string& source) {
  const std::string name = log_name(source);
  const std::lock_guard lock(mutex_);
  Log& log = log_named(name);
  log.is_discarded = true;
  store_.write({KeyRange::numbers(RowKind::batch_calls, name, "", log.first_of_this_run, UINT64_MAX)});
}

// An answer that this run has used has been saved again. One that it has not used may belong to a failed record that
// has left the input.
bool SavedAnswers::finish(bool all_succeeded, Changes& changes) {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, log] : logs_) {
    const std::uint64_t first_kept = all_succeeded ? UINT64_MAX : log.first_of_this_run;
    changes.emplace_back(KeyRange::numbers(RowKind::batch_calls, name, "", 0, first_kept));
  }
  return index_ && gone_.add_unused(*index_);
}

}  // namespace cellflow::detail
