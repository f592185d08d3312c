#include "runtime/durable/plan_records.hpp"

#include "state/encoding/binary.hpp"
#include "trace/checkpoints/run_log.hpp"

namespace cellflow::detail {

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

std::string PlanRecords::version_of(const std::string& name) {
  const std::lock_guard lock(versions_mutex_);
  const auto known = versions_.find(name);
  if (known != versions_.end()) return known->second;
  if (!store_.find({RowKind::plan, name})) return "";  // Its run has just been pruned.
  return versions_.emplace(name, RunLog::plan(store_, name).version()).first->second;
}

std::unordered_set<std::string> PlanRecords::unnamed() const {
  std::unordered_set<std::string> names;
  store_.scan(KeyRange::names_from(RowKind::plan, ""),
              [&](const Row& plan) { return names.insert(plan.key.name).second; });
  // The requests come first, since a run's header is written before its request is erased.
  for (const SavedRequest& request : RunLog::all_requests(store_)) names.erase(request.plan);
  store_.scan(KeyRange::names_from(RowKind::run, ""), [&](const Row& header) {
    names.erase(RunHeader::from_value(from_bytes(header.data)).plan);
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
