#include "runtime/host/resumer.hpp"

#include <algorithm>
#include <chrono>
#include <tuple>
#include <utility>

#include "runtime/host/engine.hpp"
#include "runtime/host/submission.hpp"
#include "trace/store/times.hpp"

namespace cellflow::detail {
namespace {

constexpr std::chrono::seconds wait_after_failure{1};

// A timer that is due stays in the store until its run has begun, so the thread looks again this soon.
constexpr std::chrono::milliseconds wait_while_busy{10};

// The first release wrote no requests. So the runs that it left interrupted get theirs once, and a row with no name
// says that this is done.
void add_requests_of_first_release(DurableStore& durable) {
  CheckpointStore& store = durable.store();
  const Key done(RowKind::request);
  if (store.find(done)) return;
  Changes changes{Row{done, ""}};
  RunLog::for_each_record(store, "", [&](const RunRecord& run) {
    const bool was_shut_down =
        run.status == RunStatus::cancelled && run.error.ends_with("the Runtime is shutting down");
    if (run.plan.empty() && (run.status == RunStatus::running || was_shut_down)) {
      const auto serial = static_cast<std::uint64_t>(to_unix_ns(run.time));
      RunLog(store, run.request_id)
          .put_request(changes, {.request_id = run.request_id, .serial = serial, .workflow = run.workflow});
    }
    return true;
  });
  store.commit(std::move(changes));
}

void note_missing_plan(const CheckpointReader& store, const std::string& name, RecoveryReport& recovery) {
  if (!store.find({RowKind::plan, name})) return;
  const PlanRecord plan = RunLog::plan(store, name);
  RecoveryReport::MissingPlan missing{.workflow = plan.workflow(), .version = plan.version()};
  if (std::ranges::count(recovery.missing_plans, missing) == 0) recovery.missing_plans.push_back(std::move(missing));
}

bool was_needless(const RunHandle& run) {
  try {
    std::ignore = run.get();
  } catch (const NoLongerWaiting&) {
    return true;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the callback gets it from the handle
  }
  return false;
}

}  // namespace

Resumer::Resumer(Engine& engine, const RuntimeOptions& options)
    : engine_(engine),
      options_(options.recovery),
      most_waking_(options.limits.max_in_flight != 0 ? options.limits.max_in_flight : 1024),
      plans_(options.recovery.allow_additions) {}

// A run that had started comes first, since it had its session's turn. The others keep the order of their arrival.
std::vector<Resumer::Interrupted> Resumer::find_interrupted(DurableStore& durable) const {
  std::vector<Interrupted> found;
  std::set<std::string> found_ids;
  Changes pointless;
  for (SavedRequest& request : engine_.durable.live_requests().interrupted(durable.store())) {
    const RunLog log(durable.store(), request.request_id);
    const std::optional<RunRecord> record = log.find_record();
    if (record) {
      request.plan = log.plan_name(*record);
      request.session_id = record->session_id;
    }
    if (record ? record->is_finished() : !request.header) {
      log.erase_request(pointless, request.serial);
    } else if (found_ids.insert(request.request_id).second) {  // A run's first request takes over its later ones.
      found.push_back({std::move(request), record && record->has_started});
    }
  }
  if (!pointless.empty()) durable.store().write(std::move(pointless));
  std::ranges::sort(found, {},
                    [](const Interrupted& each) { return std::pair(!each.has_started, each.request.serial); });
  return found;
}

// With the id of its session, a resume joins the session's queue at once, and so keeps its place.
RunHandle Resumer::resume(const PlanOwner& plan, const std::string& request_id, const std::string& session_id,
                          Resumption resumption) const {
  ResumeOptions given;
  if (options_.before_resume) options_.before_resume(request_id, given);
  RunOptions options = Submission::options_of_resume(request_id, given);
  options.session_id = session_id;
  resumption.allows_additions = options_.allow_additions;
  return Submission::submit(engine_, plan, {}, std::move(options),
                            std::make_unique<const Resumption>(std::move(resumption)));
}

void Resumer::report_ends_of(const std::vector<RunHandle>& runs) const {
  if (!options_.on_done) return;
  for (const RunHandle& run : runs) {
    run.on_done([this](const RunHandle& ended) {
      if (!was_needless(ended)) options_.on_done(ended);
    });
  }
}

RecoveryReport Resumer::recover() {
  RecoveryReport recovery;
  std::exception_ptr first_failure;  // One run that cannot be resumed must not hold up the others.
  {
    const std::lock_guard lock(recovery_mutex_);
    DurableStore& durable = engine_.durable.for_writing();
    add_requests_of_first_release(durable);
    for (Interrupted& each : find_interrupted(durable)) {
      const SavedRequest& request = each.request;
      const KnownPlans::Pointer plan = plans_.find(durable.store(), request.plan);
      if (!plan) {
        note_missing_plan(durable.store(), request.plan, recovery);
        continue;
      }
      try {
        recovery.runs.push_back(resume(*plan, request.request_id, request.session_id, {.recovered = request}));
      } catch (...) {
        if (!first_failure) first_failure = std::current_exception();
      }
    }
    searched_store_ = nullptr;
    for (const std::string& name : plans_with_timers(durable.store())) {
      if (!plans_.find(durable.store(), name)) note_missing_plan(durable.store(), name, recovery);
    }
  }
  {
    const std::lock_guard lock(mutex_);
    has_recovered_ = true;
    start_thread();
  }
  look_again(Time());
  report_ends_of(recovery.runs);
  if (first_failure) std::rethrow_exception(first_failure);
  return recovery;
}

void Resumer::recover_session(const std::shared_ptr<const PlanData>& plan, const RunOptions& options) {
  if (engine_.durable.is_resumed_by_caller()) return;
  DurableStore& durable = engine_.durable.for_writing();
  std::vector<RunHandle> runs;
  try {
    const std::lock_guard lock(recovery_mutex_);
    if (searched_store_ != &durable || searched_at_ < end_of_last_failure()) {
      searched_at_ = Time::clock::now();
      interrupted_sessions_.clear();
      for (const Interrupted& each : find_interrupted(durable)) interrupted_sessions_.insert(each.request.session_id);
      searched_store_ = &durable;
    }
    if (!interrupted_sessions_.contains(options.session_id)) return;
    bool is_any_left = false;
    for (const Interrupted& each : find_interrupted(durable)) {
      const SavedRequest& request = each.request;
      if (request.session_id != options.session_id) continue;
      KnownPlans::Pointer fitting = plans_.find(durable.store(), request.plan);
      if (!fitting && request.workflow == plan->schema.name)
        fitting = KnownPlans::if_it_fits(plan, durable.store(), request.plan);
      // The new run may be the caller's own resume of this one. Those after it are then left to a later run.
      is_any_left = is_any_left || request.request_id == options.request_id;
      if (fitting && !is_any_left)
        runs.push_back(resume(*fitting, request.request_id, request.session_id, {.recovered = request}));
    }
    if (!is_any_left) interrupted_sessions_.erase(options.session_id);
  } catch (const TraceError&) {  // NOLINT(bugprone-empty-catch): the new run reports it, in the usual way
  }
  report_ends_of(runs);
}

// The caller holds mutex_.
void Resumer::start_thread() {
  if (!is_stopping_) thread_.start_first([this] { work(); });
}

void Resumer::note_timer(const std::shared_ptr<const PlanData>& plan, Time time) {
  if (engine_.durable.is_resumed_by_caller()) return;
  plans_.add(plan);
  {
    const std::lock_guard lock(mutex_);
    start_thread();
  }
  look_again(time);
}

void Resumer::look_again(Time time) noexcept {
  const std::lock_guard lock(mutex_);
  if (time >= next_look_) return;
  next_look_ = time;
  changed_.notify_one();
}

void Resumer::note_failure() noexcept {
  const Time end = Time::clock::now() + wait_after_failure;
  {
    const std::lock_guard lock(mutex_);
    must_recover_ = has_recovered_;
    end_of_last_failure_ = end;
  }
  look_again(end);
}

Time Resumer::end_of_last_failure() {
  const std::lock_guard lock(mutex_);
  return end_of_last_failure_;
}

void Resumer::stop() noexcept {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void Resumer::work() noexcept {
  const ThreadScope scope({.owner = &engine_.thread_owner});
  std::unique_lock lock(mutex_);
  while (!is_stopping_) {
    if (const Time now = Time::clock::now(); next_look_ > now) {
      changed_.wait_until(lock, std::min(next_look_, now + std::chrono::hours(24)));
      continue;
    }
    const bool recovers = must_recover_;
    must_recover_ = recovers && Time::clock::now() < end_of_last_failure_;
    next_look_ = must_recover_ ? end_of_last_failure_ : Time::max();
    lock.unlock();
    try {
      if (recovers) recover();
    } catch (...) {  // Nothing is lost, here or below: the requests and the timers are still in the store.
      note_failure();
    }
    try {
      look_again(fire_due_timers());
    } catch (...) {
      note_failure();
    }
    lock.lock();
  }
}

// Returns when to look again.
Time Resumer::fire_due_timers() {
  std::unique_lock lock(mutex_);
  const std::set<std::string> waking = waking_;
  lock.unlock();
  const CheckpointStore& store = engine_.durable.for_writing().store();
  store.throw_if_failed();
  const Time now = Time::clock::now();
  std::size_t room = most_waking_ - waking.size();
  Time next = Time::max();
  for (const std::string& name : plans_with_timers(store)) {
    const KnownPlans::Pointer plan = plans_.find(store, name);
    if (!plan) continue;
    for (const TimerRow& timer : first_timers(store, name, room == 0 ? 1 : most_waking_ + 1)) {
      if (timer.time > now || room == 0) {
        next = std::min(next, timer.time > now ? timer.time : now + wait_while_busy);
        break;
      }
      const bool is_new = !waking.contains(timer.request_id);
      const bool has_failed = is_new && !try_to_fire(*plan, timer);
      next = std::min(next, has_failed ? now + wait_after_failure : now + wait_while_busy);
      if (is_new && !has_failed) --room;
    }
  }
  return next;
}

bool Resumer::try_to_fire(const PlanOwner& plan, const TimerRow& timer) {
  std::vector<RunHandle> runs;
  try {
    runs.push_back(resume(plan, timer.request_id, "", {.timer = timer}));
  } catch (...) {
    return false;
  }
  {
    const std::lock_guard lock(mutex_);
    waking_.insert(timer.request_id);
  }
  runs[0].on_done([this](const RunHandle& ended) {
    const std::lock_guard lock(mutex_);
    waking_.erase(ended.request_id());
  });
  report_ends_of(runs);
  return true;
}

}  // namespace cellflow::detail
