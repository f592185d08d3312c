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

constexpr std::size_t bytes_of_shelf = std::size_t{4} << 20U;
constexpr std::size_t most_rows_to_read = 1024;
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

const AnswerCache::Entry* AnswerCache::find_in_memory(const RecordKey& request) {
  for (const Shelf* shelf : {&read_, &read_before_, &uncommitted_}) {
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
  if (rows.size() == rows_at_once) {
    unfiltered_->from = rows.back().key;
  } else {
    unfiltered_.reset();
  }
}

std::optional<Key> AnswerCache::find_row(const RecordKey& request) {
  constexpr std::size_t misses_for_a_fill = 16;
  if (!may_be_in_index(request)) return std::nullopt;
  std::vector<Row> rows = store_.read(index_rows(request), 1, CheckpointStore::Order::descending);
  if (!rows.empty()) return Key(RowKind::cached_answer, std::move(rows[0].data), "", rows[0].key.number);
  if (++misses_ % misses_for_a_fill == 0) fill_filter_further();
  return std::nullopt;
}

// It stops short of rows that are in memory already, and at about a quarter of a shelf.
void AnswerCache::read_from(const Key& first) {
  if (read_.is_full()) read_before_ = std::exchange(read_, {});
  KeyRange rest{.from = first, .to = KeyRange::named(first.kind, first.name).to};
  for (const Shelf* shelf : {&read_, &read_before_}) {
    const auto next = shelf->starts.upper_bound(first);
    if (next != shelf->starts.end()) rest.to = std::min(rest.to, *next);
  }
  const std::size_t fitting = (bytes_of_shelf / 4) * read_.entries.size() / std::max<std::size_t>(read_.bytes, 1);
  const std::size_t ahead = std::min({1 + (credit_ / 2), most_rows_to_read, fitting});
  const std::vector<Row> rows = store_.read(rest, 1 + ahead, CheckpointStore::Order::ascending);
  credit_ -= std::min(credit_, rows.size());
  read_.starts.insert(first);
  for (const Row& row : rows) {
    ByteReader reader(row.data);
    const RecordKey request = take_key(reader);
    if (!uncommitted_.entries.contains(request))
      read_.put(request, {.time_ns = row.key.number, .answer = std::string(reader.rest())});
  }
}

std::optional<std::string> AnswerCache::find(const RecordKey& request, std::chrono::nanoseconds oldest) {
  const std::lock_guard lock(mutex_);
  const Entry* entry = find_in_memory(request);
  if (entry != nullptr) {
    credit_ = std::min(credit_ + 2, 8 * most_rows_to_read);
  } else if (const std::optional<Key> row = find_row(request)) {
    read_from(*row);
    entry = find_in_memory(request);
  }
  if (entry == nullptr || unix_time_ns() - entry->time_ns > oldest.count()) return std::nullopt;
  return entry->answer;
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
  }
  Changes changes;
  if (const std::optional<Key> old = find_row(request)) {
    changes.emplace_back(KeyRange{.from = *old, .to = {old->kind, old->name, "", old->number + 1}});
    changes.emplace_back(index_rows(request));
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
  store_.commit(
      {KeyRange::numbers(RowKind::cached_answer, name, "", static_cast<std::uint64_t>(start_ns_), UINT64_MAX)});
  for (Shelf* shelf : {&uncommitted_, &read_, &read_before_}) *shelf = {};
}

}  // namespace cellflow::detail
