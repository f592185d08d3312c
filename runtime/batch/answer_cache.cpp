#include "runtime/batch/answer_cache.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "runtime/batch/saved_log.hpp"
#include "runtime/records/record_key.hpp"
#include "state/cells/span_log.hpp"
#include "state/encoding/binary.hpp"

namespace cellflow::detail {
namespace {

constexpr std::size_t bytes_of_shelf = std::size_t{2} << 20U;
constexpr std::size_t most_rows_to_read = 2048;
constexpr std::size_t cache_filter_size = std::size_t{1} << 26U;

KeyRange index_rows(const RecordKey& request) {
  return KeyRange::numbers(RowKind::cache_index, "", std::string(request.bytes()), 0, UINT64_MAX);
}

}  // namespace

void AnswerCache::Shelf::put(const RecordKey& request, Entry entry) {
  constexpr std::size_t bytes_of_entry = 96;
  bytes += bytes_of_entry + entry.answer.size();
  entries.insert_or_assign(request, std::move(entry));
}

bool AnswerCache::Shelf::is_full() const noexcept { return bytes >= bytes_of_shelf; }

AnswerCache::AnswerCache(CheckpointStore& store, std::string workflow)
    : store_(store),
      workflow_(std::move(workflow)),
      start_ns_(unix_time_ns()),
      last_time_ns_(start_ns_),
      unfiltered_(KeyRange::named(RowKind::cache_index, "")) {}

AnswerCache::Entry* AnswerCache::find_in_memory(const RecordKey& request) {
  for (Shelf* shelf : {&read_, &read_before_, &uncommitted_}) {
    if (const auto found = shelf->entries.find(request); found != shelf->entries.end()) return &found->second;
  }
  return nullptr;
}

void AnswerCache::add_to_filter(std::string_view request) {
  filter_.resize(cache_filter_size);
  for (ByteReader halves(request); !halves.rest().empty();) filter_[halves.fixed() % cache_filter_size] = true;
}

bool AnswerCache::may_be_in_index(const RecordKey& request) const {
  if (unfiltered_ && request.bytes() >= unfiltered_->from.part) return true;
  ByteReader halves(request.bytes());
  return !filter_.empty() && filter_[halves.fixed() % cache_filter_size] && filter_[halves.fixed() % cache_filter_size];
}

void AnswerCache::fill_filter_further() {
  constexpr std::size_t rows_at_once = 256;
  if (!unfiltered_) return;
  const std::vector<Row> rows = store_.read(*unfiltered_, rows_at_once, CheckpointStore::Order::ascending);
  for (const Row& row : rows) add_to_filter(row.key.part);
  if (rows.size() < rows_at_once) unfiltered_.reset();
  if (unfiltered_) unfiltered_->from = rows.back().key;
}

std::optional<Key> AnswerCache::find_row(const RecordKey& request) {
  constexpr std::size_t misses_for_a_fill = 16;
  if (!may_be_in_index(request)) return std::nullopt;
  std::vector<Row> rows = store_.read(index_rows(request), 1, CheckpointStore::Order::descending);
  if (!rows.empty()) return Key(RowKind::cached_answer, std::move(rows[0].data), "", rows[0].key.number);
  if (++misses_ % misses_for_a_fill == 0) fill_filter_further();
  return std::nullopt;
}

// Returns the rows to read, and how many of them at most. It stops short of rows that have been read already, and at
// about a quarter of a shelf.
std::pair<KeyRange, std::size_t> AnswerCache::plan_read(const Key& first) {
  KeyRange rest{.from = first, .to = KeyRange::named(first.kind, first.name).to};
  for (const Shelf* shelf : {&read_, &read_before_}) {
    const auto next = shelf->starts.upper_bound(first);
    if (next != shelf->starts.end()) rest.to = std::min(rest.to, *next);
  }
  read_.starts.insert(first);
  const std::size_t fitting = (bytes_of_shelf / 4) * read_.entries.size() / std::max<std::size_t>(read_.bytes, 1);
  return {rest, 1 + std::min({1 + (credit_ / 2), most_rows_to_read, fitting})};
}

void AnswerCache::shelve(const std::vector<Row>& rows, std::size_t limit) {
  if (read_.is_full()) read_before_ = std::exchange(read_, {});
  credit_ -= std::min(credit_, rows.size());
  const bool has_paid_off = rows.size() == limit && limit > most_rows_to_read / 8;
  for (const Row& row : rows) {
    ByteReader reader(row.data);
    const RecordKey request = take_key(reader);
    Entry entry{.time_ns = row.key.number, .answer = std::string(reader.rest())};
    if (has_paid_off && &row == &rows[1])
      entry.sequel = std::make_unique<Key>(row.key.kind, row.key.name, "", rows.back().key.number + 1);
    if (!uncommitted_.entries.contains(request)) read_.put(request, std::move(entry));
  }
}

// Other threads meanwhile go on with the rows that are in memory.
void AnswerCache::read_ahead(std::unique_lock<std::mutex>& lock, const Key& first) {
  const auto [range, limit] = plan_read(first);
  const std::uint64_t erasures_before = erasures_;
  lock.unlock();
  const std::vector<Row> rows = store_.read(range, {limit, bytes_of_shelf}, CheckpointStore::Order::ascending);
  lock.lock();
  if (erasures_ == erasures_before) shelve(rows, limit);
}

std::optional<std::string> AnswerCache::find(const RecordKey& request, std::chrono::nanoseconds oldest) {
  const std::int64_t now_ns = oldest != std::chrono::nanoseconds::max() ? unix_time_ns() : 0;
  std::unique_lock lock(mutex_);
  Entry* entry = find_in_memory(request);
  if (entry != nullptr) {
    credit_ = std::min(credit_ + 2, 8 * most_rows_to_read);
  } else if (const std::optional<Key> row = find_row(request)) {
    const auto [range, limit] = plan_read(*row);
    shelve(store_.read(range, {limit, bytes_of_shelf}, CheckpointStore::Order::ascending), limit);
    entry = find_in_memory(request);
  }
  if (entry == nullptr || now_ns - entry->time_ns > oldest.count()) return std::nullopt;
  std::string answer = entry->answer;
  if (const std::unique_ptr<Key> sequel = std::move(entry->sequel)) read_ahead(lock, *sequel);
  return answer;
}

// The time is also the number of the row, so no two answers get the same.
void AnswerCache::add(const std::string& source, const RecordKey& request, std::string_view answer) {
  const std::string name = name_of_answers(workflow_, source);
  const std::lock_guard lock(mutex_);
  if (discarded_.contains(name)) return;
  // An earlier answer to the request must be in the store, or it could not be erased.
  if (uncommitted_.is_full() || uncommitted_.entries.contains(request)) {
    store_.wait_until_committed();
    uncommitted_ = {};
    ++erasures_;  // A read that is under way may have an answer that one of those has replaced.
  }
  Changes changes;
  if (const std::optional<Key> old = find_row(request)) {
    changes.emplace_back(KeyRange{.from = *old, .to = {old->kind, old->name, "", old->number + 1}});
    changes.emplace_back(index_rows(request));
    ++erasures_;
  }
  last_time_ns_ = std::max(last_time_ns_ + 1, unix_time_ns());
  const std::string key(request.bytes());
  changes.emplace_back(
      Row{.key = {RowKind::cached_answer, name, "", last_time_ns_}, .data = std::string(key).append(answer)});
  changes.emplace_back(Row{.key = {RowKind::cache_index, "", key, last_time_ns_}, .data = name});
  add_to_filter(key);
  store_.write(std::move(changes));
  read_.entries.erase(request);
  read_before_.entries.erase(request);
  uncommitted_.put(request, {.time_ns = last_time_ns_, .answer = std::string(answer)});
}

// The rows of the index stay. One that leads to no answer is a miss.
void AnswerCache::discard_this_run(const std::string& source) {
  const std::string name = name_of_answers(workflow_, source);
  const std::lock_guard lock(mutex_);
  discarded_.insert(name);
  ++erasures_;
  store_.commit(
      {KeyRange::numbers(RowKind::cached_answer, name, "", static_cast<std::uint64_t>(start_ns_), UINT64_MAX)});
  for (Shelf* shelf : {&uncommitted_, &read_, &read_before_}) *shelf = {};
}

}  // namespace cellflow::detail
