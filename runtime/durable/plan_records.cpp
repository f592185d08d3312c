#include "runtime/durable/plan_records.hpp"

#include <algorithm>

#include "trace/checkpoints/run_log.hpp"

namespace cellflow::detail {
namespace {

// Visits rows for as long as `visit` returns true. It reads a few at a time, since they can be large.
void scan_rows(const CheckpointStore& store, RowKind kind, const std::function<bool(const Row&)>& visit) {
  std::string first;
  for (;;) {
    const std::vector<Row> rows = store.read(KeyRange::names_from(kind, first), 64, CheckpointStore::Order::ascending);
    if (rows.empty() || !std::ranges::all_of(rows, visit)) return;
    first = rows.back().key.name + '\0';
  }
}

}  // namespace

void PlanRecords::write_with(const std::string& name, const std::string& bytes, Changes changes) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = written_.insert(name);
  try {
    if (is_new) changes.emplace_back(Row{{RowKind::plan, name}, bytes});
    store_.write(std::move(changes));
  } catch (...) {
    if (is_new) written_.erase(entry);
    throw;
  }
}

std::unordered_set<std::string> PlanRecords::unnamed() const {
  std::unordered_set<std::string> names;
  scan_rows(store_, RowKind::plan, [&](const Row& plan) { return names.insert(plan.key.name).second; });
  scan_rows(store_, RowKind::run, [&](const Row& header) {
    names.erase(RunHeader::from_bytes(header.data).plan);
    return !names.empty();
  });
  return names;
}

// No plan in use is deleted. A run that was written before this call is committed by the time of the scan, and the plan
// of a later run is in `written_`.
void PlanRecords::prune() {
  const std::lock_guard alone(pruning_mutex_);
  std::unique_lock lock(mutex_);
  written_.clear();
  lock.unlock();
  store_.wait_until_committed();
  const std::unordered_set<std::string> names = unnamed();

  Changes changes;
  lock.lock();
  for (const std::string& name : names) {
    if (!written_.contains(name)) changes.emplace_back(KeyRange::named(RowKind::plan, name));
  }
  if (!changes.empty()) store_.write(std::move(changes));
}

}  // namespace cellflow::detail
