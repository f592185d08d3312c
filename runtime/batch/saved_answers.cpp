#include "runtime/batch/saved_answers.hpp"

#include <utility>
#include <vector>

#include "runtime/records/record_key.hpp"
#include "state/encoding/binary.hpp"

namespace cellflow::detail {

SavedAnswers::SavedAnswers(CheckpointStore& store, Settings settings, const GoneEntries& gone)
    : store_(store), settings_(std::move(settings)), gone_(gone) {
  if (settings_.run == 1) return;
  KeyRange unread = rows_of_all_sources(RowKind::batch_calls, settings_.workflow);
  for (;;) {
    const std::vector<Row> first = store.read(unread, 1, CheckpointStore::Order::ascending);
    if (first.empty()) break;
    const std::string& name = first[0].key.name;
    const CheckpointStore::Tail end = end_of_log(store, RowKind::batch_calls, name);
    logs_.emplace(name, Log{.tail = end, .first_of_this_run = end.next_sequence});
    unread.from = KeyRange::named(RowKind::batch_calls, name).to;
  }
  has_earlier_logs_ = !logs_.empty();
}

EarlierAnswers& SavedAnswers::earlier() {
  if (earlier_) return *earlier_;
  std::vector<KeyRange> rows;
  rows.reserve(logs_.size());
  for (const auto& [name, log] : logs_)
    rows.push_back(KeyRange::numbers(RowKind::batch_calls, name, "", 0, log.first_of_this_run));
  earlier_ = std::make_unique<EarlierAnswers>(store_, rows, gone_, settings_.today);
  return *earlier_;
}

SavedAnswers::Log& SavedAnswers::log_named(const std::string& name) {
  const auto found = logs_.find(name);
  if (found != logs_.end()) return found->second;
  const CheckpointStore::Tail start{.name = name, .kind = RowKind::batch_calls};
  return logs_.emplace(name, Log{.tail = start, .first_of_this_run = start.next_sequence}).first->second;
}

void SavedAnswers::append(const std::string& log, const RecordKey& key, std::string_view value) {
  std::string entry;
  put_log_entry(entry, key, value);
  Log& own = log_named(log);
  if (!own.is_discarded) store_.append(own.tail, entry);
}

// An answer that has no serial number yet gets one.
void SavedAnswers::save(const std::string& source, const CallKey& key, SavedAnswer saved) {
  saved.request = key.request;
  saved.record = key.record;
  saved.layout = settings_.today.layout;
  saved.node = key.node;
  saved.position = key.position;
  saved.run = settings_.run;
  if (saved.first_run == 0) {
    saved.first_run = settings_.run;
    saved.serial = ++last_serial_;
  }
  append(name_of_answers(settings_.workflow, source), key.exact, saved.encode());
}

std::optional<std::string> SavedAnswers::find(const std::string& source, const CallKey& key) {
  if (!has_earlier()) return std::nullopt;
  const std::lock_guard lock(mutex_);
  std::optional<EarlierAnswers::Found> found = earlier().find(key);
  if (!found) {
    if (settings_.today.has_changed) return std::nullopt;  // The gone entries have then been searched too.
    std::optional<std::string> gone = gone_.find(key.exact);
    if (!gone && key.old) gone = gone_.find(*key.old);
    if (!gone) return std::nullopt;
    found = {.entry = std::move(*gone), .must_be_saved_again = true};
  }
  const SavedAnswer saved = SavedAnswer::decode(found->entry);
  if (found->must_be_saved_again) save(source, key, saved);
  return std::string(saved.answer);
}

void SavedAnswers::add(const std::string& source, const CallKey& key, std::string_view answer) {
  const std::lock_guard lock(mutex_);
  save(source, key, {.answer = answer});
}

void SavedAnswers::discard_this_run(const std::string& source) {
  const std::string name = name_of_answers(settings_.workflow, source);
  const std::lock_guard lock(mutex_);
  Log& log = log_named(name);
  log.is_discarded = true;
  store_.write({KeyRange::numbers(RowKind::batch_calls, name, "", log.first_of_this_run, UINT64_MAX)});
}

// An unused answer of a record that is still in the input stays, so that undoing an edit costs nothing.
bool SavedAnswers::finish(const std::function<bool(const RecordKey&)>& is_in_input, bool may_have_lost_records,
                          Changes& changes) {
  using Use = EarlierAnswers::Use;
  const std::lock_guard lock(mutex_);
  if (!has_earlier_logs_ || (!earlier_ && !may_have_lost_records)) return false;
  const auto is_gone = [&](std::string_view entry, Use use) {
    const SavedAnswer saved = SavedAnswer::decode(entry);
    if (use != Use::none) return false;
    return saved.is_of_first_release() || (saved.layout == settings_.today.layout && !is_in_input(saved.record));
  };
  const auto is_dropped = [](Use use) { return use == Use::copied || use == Use::replaced; };

  bool has_gone = false;
  bool has_dropped = false;
  earlier().for_each([&](const std::string& /*log*/, std::string_view key, std::string_view entry, Use use) {
    if (is_dropped(use)) has_dropped = true;
    if (!is_gone(entry, use)) return;
    gone_.add(key, entry);
    has_gone = true;
  });
  if (!has_gone && !has_dropped) return false;

  earlier().for_each([&](const std::string& log, std::string_view key, std::string_view entry, Use use) {
    ByteReader key_bytes(key);
    if (!is_dropped(use) && !is_gone(entry, use)) append(log, take_key(key_bytes), entry);
  });
  for (const auto& [name, log] : logs_)
    changes.emplace_back(KeyRange::numbers(RowKind::batch_calls, name, "", 0, log.first_of_this_run));
  return has_gone;
}

}  // namespace cellflow::detail
