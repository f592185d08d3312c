#include "trace/store/sqlite_store.hpp"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace cellflow::detail {
namespace {

constexpr std::size_t urgent_at_bytes = std::size_t{1} << 20U;
constexpr std::size_t wait_at_bytes = std::size_t{8} << 20U;

void delete_old_traces(Connection& connection, std::int64_t cutoff_ns) {
  const std::string old = "stored_runs WHERE status != 'running' AND start_ns + coalesce(duration_ns, 0) < ?";
  Statement(connection, ("DELETE FROM stored_spans WHERE run_id IN (SELECT id FROM " + old + ')').c_str())
      .run(cutoff_ns);
  Statement(connection, ("DELETE FROM " + old).c_str()).run(cutoff_ns);
}

}  // namespace

struct SqliteStore::Reader {
  explicit Reader(const std::string& path) : connection(path, Connection::Mode::read_only, std::chrono::seconds(10)) {}

  Connection connection;
  SqliteRows rows{connection};
};

SqliteStore::SqliteStore(std::string path, std::function<void(bool)> wake)
    : path_(std::move(path)), wake_(std::move(wake)) {}

SqliteStore::~SqliteStore() = default;

std::unique_lock<std::mutex> SqliteStore::wait_for_room() {
  std::unique_lock lock(mutex_);
  // The writer is woken urgently when much is pending, and without urgency for the first write of a round.
  if (pending_.bytes >= urgent_at_bytes || !pending_.has_writes()) wake_(pending_.has_writes());
  room_.wait(lock, [&] { return pending_.bytes < wait_at_bytes || failure_; });
  if (failure_) std::rethrow_exception(failure_);
  return lock;
}

void SqliteStore::write(Changes changes) {
  const std::unique_lock lock = wait_for_room();
  for (const auto& change : changes)
    pending_.bytes += sizeof(change) + (change.index() == 0 ? std::get<Row>(change).data.size() : 0);
  pending_.changes.insert(pending_.changes.end(), std::move_iterator(changes.begin()),
                          std::move_iterator(changes.end()));
}

void SqliteStore::append(Tail& tail, std::string_view entry) {
  const std::unique_lock lock = wait_for_room();
  std::string* block = tail.round == round_ ? &std::get<Row>(pending_.changes[tail.block]).data : nullptr;
  if (block != nullptr && block->size() < block_bytes) {
    *block += entry;
  } else {
    pending_.changes.emplace_back(
        Row{{tail.kind, tail.name, "", static_cast<std::int64_t>(tail.next_sequence)}, std::string(entry)});
    tail.block = pending_.changes.size() - 1;
    tail.round = round_;
    if (tail.kind == RowKind::entries) ++pending_.appended_blocks;
  }
  pending_.bytes += entry.size();
  ++tail.next_sequence;
}

bool SqliteStore::when_settled(std::function<void()> then) {
  const std::lock_guard lock(mutex_);
  if (failure_ || (!writing_ && !pending_.has_writes())) return false;
  pending_.waiters.push_back(std::move(then));
  if (pending_.waiters.size() == 1) wake_(true);
  if (pending_.waiters.size() == expected_waiters_) gathered_.notify_one();
  return true;
}

void SqliteStore::throw_if_failed() const {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void SqliteStore::wait_until_committed() {
  std::unique_lock lock(mutex_);
  const std::uint64_t last = pending_.has_writes() ? round_ : round_ - 1;
  if (pending_.has_writes()) wake_(true);
  committed_.wait(lock, [&] {
    const std::uint64_t last_committed = round_ - (writing_ ? 2 : 1);
    return failure_ || last_committed >= last;
  });
  if (failure_) std::rethrow_exception(failure_);
}

SqliteStore::Reader& SqliteStore::reader() const {
  if (is_retired_) throw_if_failed();
  if (!reader_) reader_ = std::make_unique<Reader>(path_);
  return *reader_;
}

std::vector<Row> SqliteStore::read(const KeyRange& range, ReadLimit limit, Order order) const {
  const std::lock_guard lock(read_mutex_);
  return reader().rows.read(range, limit, order);
}

std::uint64_t SqliteStore::bytes() const {
  const std::lock_guard lock(read_mutex_);
  return static_cast<std::uint64_t>(
      reader().connection.integer("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"));
}

std::optional<std::int64_t> SqliteStore::prune_traces(std::int64_t cutoff_ns) {
  {
    const std::unique_lock lock = wait_for_room();
    pending_.prune_before_ns = std::max(pending_.prune_before_ns.value_or(cutoff_ns), cutoff_ns);
  }
  wait_until_committed();
  const std::lock_guard lock(read_mutex_);
  return Statement(reader().connection,
                   "SELECT min(start_ns + coalesce(duration_ns, 0)) FROM stored_runs WHERE status != 'running'")
      .find();
}

// Runs that one commit has let go tend to come back for the next. If they are many, it pays to wait a moment for them,
// since a commit costs about the same for all as for the first few.
void SqliteStore::gather_waiters(std::unique_lock<std::mutex>& lock) noexcept {
  constexpr std::size_t fewest_to_wait_for = 16;
  constexpr std::chrono::microseconds longest_wait{100};
  if (pending_.waiters.empty() || expected_waiters_ < fewest_to_wait_for) return;
  gathered_.wait_for(lock, longest_wait, [this] { return pending_.waiters.size() >= expected_waiters_; });
}

bool SqliteStore::start_round() noexcept {
  std::unique_lock lock(mutex_);
  gather_waiters(lock);
  std::swap(current_, pending_);
  ++round_;
  writing_ = current_.has_writes();
  room_.notify_all();
  return writing_;
}

bool SqliteStore::write_round(Connection& connection) {
  if (!writer_) writer_.emplace(connection);
  writer_->apply(current_.changes, current_.appended_blocks, current_.waiters.size());
  if (current_.prune_before_ns) delete_old_traces(connection, *current_.prune_before_ns);
  return current_.prune_before_ns.has_value();
}

void SqliteStore::finish_round() noexcept {
  {
    const std::lock_guard lock(mutex_);
    writing_ = false;
    expected_waiters_ = current_.waiters.size() + pending_.waiters.size();
    committed_.notify_all();
  }
  for (const auto& waiter : current_.waiters) waiter();
  current_ = {};
}

bool SqliteStore::has_pending() const noexcept {
  const std::lock_guard lock(mutex_);
  return pending_.has_writes();
}

void SqliteStore::fail(std::exception_ptr failure) noexcept {
  const std::lock_guard lock(mutex_);
  failure_ = std::move(failure);
  room_.notify_all();
  committed_.notify_all();
}

void SqliteStore::release_statements() noexcept {
  writer_.reset();
  const std::lock_guard lock(read_mutex_);
  reader_.reset();
}

void SqliteStore::retire() noexcept {
  start_round();
  finish_round();
  const std::lock_guard lock(read_mutex_);
  is_retired_ = true;
  reader_.reset();
}

}  // namespace cellflow::detail
