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
    : store_(store), workflow_(std::move(workflow)), start_ns_(unix_time_ns()), last_time_ns_(start_ns_) {}

const AnswerCache::Entry* AnswerCache::find_in_memory(const RecordKey& request) {
  for (const Shelf* shelf : {&uncommitted_, &read_, &read_before_}) {
    if (const auto found = shelf->entries.find(request); found != shelf->entries.end()) return &found->second;
  }
  return nullptr;
}

std::optional<Key> AnswerCache::find_row(const RecordKey& request) const {
  std::vector<Row> rows = store_.read(index_rows(request), 1, CheckpointStore::Order::descending);
  if (rows.empty()) return std::nullopt;
  return Key(RowKind::cached_answer, std::move(rows[0].data), "", rows[0].key.number);
}

// It reads more at a time while that pays, and never much more than a quarter of a shelf.
void AnswerCache::read_from(const Key& first) {
  const bool has_paid = 2 * std::exchange(hits_since_read_, 0) + 1 >= rows_to_read_;
  rows_to_read_ = std::clamp<std::size_t>(has_paid ? 2 * rows_to_read_ : rows_to_read_ / 2, 1, most_rows_to_read);
  if (read_.is_full()) read_before_ = std::exchange(read_, {});
  const std::size_t bytes_before = read_.bytes;
  const KeyRange rest{.from = first, .to = KeyRange::named(first.kind, first.name).to};
  for (const Row& row : store_.read(rest, rows_to_read_, CheckpointStore::Order::ascending)) {
    ByteReader reader(row.data);
    const RecordKey request = take_key(reader);
    if (!uncommitted_.entries.contains(request))
      read_.put(request, {.time_ns = row.key.number, .answer = std::string(reader.rest())});
  }
  rows_to_read_ /= 1 + (4 * (read_.bytes - bytes_before) / bytes_of_shelf);
}

std::optional<std::string> AnswerCache::find(const RecordKey& request, std::chrono::nanoseconds oldest) {
  const std::lock_guard lock(mutex_);
  const Entry* entry = find_in_memory(request);
  if (entry != nullptr) {
    ++hits_since_read_;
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
