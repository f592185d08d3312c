#include "runtime/durable/pruning.hpp"

#include <algorithm>
#include <unordered_map>

#include "trace/checkpoints/run_log.hpp"
#include "trace/store/times.hpp"

namespace cellflow::detail {
namespace {

constexpr std::size_t page = 512;

void note_oldest(std::optional<Time>& oldest, Time time) { oldest = std::min(oldest.value_or(time), time); }

// For each session, the lowest version that one of its runs starts from.
class NeededVersions {
 public:
  void add(const RunRecord& run) {
    if (run.base_version != 0) lowest_[run.session_id] = at_most(run.session_id, run.base_version);
  }

  std::uint64_t at_most(const std::string& session, std::uint64_t version) const {
    const auto found = lowest_.find(session);
    return found == lowest_.end() ? version : std::min(found->second, version);
  }

 private:
  std::unordered_map<std::string, std::uint64_t> lowest_;
};

// An unfinished batch must know of all its runs. A finished one has the results of its records, but must still know
// which of them have failed. Its row then holds the start of the ids of its runs.
bool is_needed_by_batch(const DurableStore& durable, const RunRecord& run) {
  const std::optional<std::string> prefix = durable.store().find({RowKind::open_batch, run.workflow});
  return prefix && (prefix->empty() || (run.status != RunStatus::ok && run.request_id.starts_with(*prefix)));
}

// Whether resume() or recover() would have something to do, or a batch needs the run.
bool can_go_on(const DurableStore& durable, const RunRecord& run) {
  if (is_needed_by_batch(durable, run)) return true;
  if (run.is_finished() || run.is_withdrawn) return false;
  if (run.session_id.empty() || !run.has_started || !RunLog(durable.store(), run.request_id).requests().empty())
    return true;
  return SessionLog(durable.store(), run.session_id).head().version == std::max(run.base_version, run.produced_version);
}

// Deletes the runs that are not in use and for which `obsolete` holds. Returns the session versions that the
// remaining runs need.
template <class Obsolete>
NeededVersions prune_runs(DurableStore& durable, Obsolete obsolete) {
  NeededVersions needed;
  std::string first;
  for (;;) {
    const std::vector<RunRecord> records = RunLog::records(durable.store(), first, page);
    if (records.empty()) return needed;
    Changes changes;
    std::vector<Turns::Turn> turns;
    for (const RunRecord& listed : records) {
      std::optional<Turns::Turn> turn =
          obsolete(listed) ? durable.owner().run_turns().try_take(listed.request_id) : std::nullopt;
      const RunLog log(durable.store(), listed.request_id);
      const std::optional<RunRecord> now = turn ? log.find_record() : std::nullopt;  // it may have been resumed since
      if (turn && now && obsolete(*now)) {
        log.erase(changes);
        turns.push_back(std::move(*turn));
      } else {
        needed.add(listed);
      }
    }
    if (!changes.empty()) durable.store().commit(std::move(changes));
    first = records.back().request_id + '\0';
  }
}

}  // namespace

void prune_session(DurableStore& durable, const std::string& id, std::uint64_t first_kept) {
  const NeededVersions needed = prune_runs(durable, [&](const RunRecord& run) {
    return run.session_id == id && run.base_version < first_kept && !can_go_on(durable, run);
  });
  Changes changes;
  SessionLog(durable.store(), id).prune(changes, needed.at_most(id, first_kept));
  durable.store().commit(std::move(changes));
}

std::optional<Time> prune_before(DurableStore& durable, Time cutoff) {
  std::optional<Time> oldest;
  const NeededVersions needed = prune_runs(durable, [&](const RunRecord& run) {
    if (can_go_on(durable, run)) return false;
    if (run.time >= cutoff) note_oldest(oldest, run.time);
    return run.time < cutoff;
  });

  std::string first;
  for (;;) {
    const std::vector<std::string> ids = SessionLog::ids(durable.store(), first, page);
    if (ids.empty()) break;
    first = ids.back() + '\0';
    Changes changes;
    for (const std::string& id : ids) {
      const SessionLog session(durable.store(), id);
      const std::vector<SessionVersion> first_two = session.history(0, 2);
      if (first_two.size() < 2) continue;
      const std::uint64_t kept = session.version_at(cutoff).value_or(first_two[0].number);
      if (kept > first_two[0].number) session.prune(changes, needed.at_most(id, kept));
      for (const SessionVersion& next : session.history(kept + 1, 1)) note_oldest(oldest, next.time);
    }
    if (!changes.empty()) durable.store().commit(std::move(changes));
  }

  durable.plans().prune();
  if (const std::optional<std::int64_t> trace = durable.store().prune_traces(to_unix_ns(cutoff)))
    note_oldest(oldest, to_time(*trace));
  return oldest;
}

}  // namespace cellflow::detail
