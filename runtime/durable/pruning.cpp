#include "runtime/durable/pruning.hpp"

#include <algorithm>
#include <unordered_map>

#include "state/cells/span_log.hpp"
#include "trace/checkpoints/run_log.hpp"
#include "trace/store/times.hpp"
#include "trace/writer/quiet_thread.hpp"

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

// Whether resume() would have something to do.
bool can_go_on(const DurableStore& vault, const RunRecord& run) {
  if (run.status == RunStatus::ok && !run.collected_failures) return false;
  return run.session_id.empty() ||
         SessionLog(vault.store(), run.session_id).head().version == std::max(run.base_version, run.produced_version);
}

// Deletes the runs that are not in use and for which `obsolete` holds. Returns what the others need.
template <class Obsolete>
NeededVersions prune_runs(DurableStore& vault, Obsolete obsolete) {
  NeededVersions needed;
  for (std::string first;;) {
    const std::vector<RunRecord> records = RunLog::records(vault.store(), first, page);
    if (records.empty()) return needed;
    Changes changes;
    std::vector<Turns::Turn> turns;
    for (const RunRecord& listed : records) {
      std::optional<Turns::Turn> turn = obsolete(listed) ? vault.run_turns().try_take(listed.request_id) : std::nullopt;
      const RunLog log(vault.store(), listed.request_id);
      const std::optional<RunRecord> now = turn ? log.find_record() : std::nullopt;  // it may have been resumed since
      if (turn && now && obsolete(*now)) {
        log.erase(changes);
        turns.push_back(std::move(*turn));
      } else {
        needed.add(listed);
      }
    }
    if (!changes.empty()) vault.store().commit(std::move(changes));
    first = records.back().request_id + '\0';
  }
}

}  // namespace

void prune_session(DurableStore& vault, const std::string& id, std::uint64_t first_kept) {
  const NeededVersions needed = prune_runs(vault, [&](const RunRecord& run) {
    return run.session_id == id && run.base_version < first_kept && !can_go_on(vault, run);
  });
  Changes changes;
  SessionLog(vault.store(), id).prune(changes, needed.at_most(id, first_kept));
  vault.store().commit(std::move(changes));
}

std::optional<Time> prune_before(DurableStore& vault, Time cutoff) {
  std::optional<Time> oldest;
  const NeededVersions needed = prune_runs(vault, [&](const RunRecord& run) {
    if (can_go_on(vault, run)) return false;
    if (run.time >= cutoff) note_oldest(oldest, run.time);
    return run.time < cutoff;
  });

  for (std::vector<std::string> ids;
       !(ids = SessionLog::ids(vault.store(), ids.empty() ? "" : ids.back() + '\0', page)).empty();) {
    Changes changes;
    for (const std::string& id : ids) {
      const SessionLog session(vault.store(), id);
      const std::vector<SessionVersion> first_two = session.history(0, 2);
      if (first_two.size() < 2) continue;
      const std::uint64_t kept = session.version_at(cutoff).value_or(first_two[0].number);
      if (kept > first_two[0].number) session.prune(changes, needed.at_most(id, kept));
      for (const SessionVersion& next : session.history(kept + 1, 1)) note_oldest(oldest, next.time);
    }
    if (!changes.empty()) vault.store().commit(std::move(changes));
  }

  vault.plans().prune();
  if (const std::optional<std::int64_t> trace = vault.store().prune_traces(to_unix_ns(cutoff)))
    note_oldest(oldest, to_time(*trace));
  return oldest;
}

RetentionThread::RetentionThread(DurableStore& vault, const Retention& retention)
    : vault_(vault), retention_(retention), thread_(start_quiet_thread("cellflow-prune", [this] { work(); })) {}

RetentionThread::~RetentionThread() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  stop_.notify_one();
  thread_.join();
}

void RetentionThread::throw_if_failed() {
  const std::lock_guard lock(mutex_);
  try {
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  } catch (...) {
    throw TraceError("the retention could not be kept: " + current_exception_message());
  }
}

void RetentionThread::tidy() {
  const Time now = Time::clock::now();
  const std::chrono::nanoseconds max_age = retention_.max_age.nanoseconds();
  const bool has_age = max_age.count() > 0 && max_age < now.time_since_epoch();
  const auto over = [&] { return retention_.max_bytes != 0 && vault_.store().bytes() > retention_.max_bytes; };
  if (!has_age && !over()) return;
  std::optional<Time> oldest = prune_before(vault_, has_age ? now - max_age : Time());
  while (oldest && *oldest < now && over()) {
    // As if the bytes were spread evenly over the time, and a little more, so that the next look finds room.
    const double excess =
        1 - (0.9 * static_cast<double>(retention_.max_bytes) / static_cast<double>(vault_.store().bytes()));
    oldest = prune_before(vault_,
                          *oldest + std::chrono::ceil<Time::duration>((now - *oldest) * std::clamp(excess, 0.1, 0.5)));
  }
}

// A pass reads every run and session, so a large store is tidied a tenth of the time at most. But deleting takes the
// longer the more has gathered, so the rest is cut short before the store gets far beyond its retention.
bool RetentionThread::is_due(const LastPass& last) const {
  const auto rested = std::chrono::steady_clock::now() - last.end;
  const std::chrono::nanoseconds max_age = retention_.max_age.nanoseconds();
  return rested >= 9 * last.time || (max_age.count() != 0 && rested >= max_age / 2) ||
         (retention_.max_bytes != 0 && vault_.store().bytes() > last.bytes_left + (retention_.max_bytes / 4));
}

void RetentionThread::work() noexcept {
  using namespace std::chrono_literals;
  const std::chrono::nanoseconds interval =
      retention_.max_bytes != 0
          ? 250ms
          : std::clamp<std::chrono::nanoseconds>(retention_.max_age.nanoseconds() / 20, 10ms, 1min);
  LastPass last;
  std::unique_lock lock(mutex_, std::defer_lock);
  for (bool stopping = false; !stopping; lock.unlock()) {
    try {
      if (const auto start = std::chrono::steady_clock::now(); is_due(last)) {
        tidy();
        const auto end = std::chrono::steady_clock::now();
        last = {end, end - start, vault_.store().bytes()};
      }
    } catch (...) {
      const std::lock_guard failed(mutex_);
      failure_ = std::current_exception();
    }
    lock.lock();
    stopping = stop_.wait_for(lock, interval, [&] { return stopping_; });
  }
}

}  // namespace cellflow::detail
