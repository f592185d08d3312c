#include "runtime/mpi/rank_runner.hpp"

#include <oneapi/tbb/global_control.h>

#include <algorithm>
#include <cellflow/collected.hpp>
#include <cellflow/error.hpp>
#include <cellflow/failure.hpp>
#include <cellflow/runtime.hpp>
#include <cellflow/value.hpp>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <future>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/cli/process_limits.hpp"
#include "runtime/host/runtime_access.hpp"
#include "runtime/mpi/messages.hpp"
#include "runtime/mpi/remote_calls.hpp"
#include "runtime/mpi/running_unit.hpp"
#include "runtime/records/record.hpp"
#include "runtime/threads/stop_state.hpp"
#include "state/cells/state_core.hpp"
#include "state/encoding/binary.hpp"
#include "trace/writer/memory_log.hpp"

namespace cellflow::detail {
namespace {

using Clock = std::chrono::steady_clock;
using Kind = Message::Kind;

constexpr std::chrono::milliseconds recall_after{100};

}  // namespace

// The loaded workflow and the Runtime that runs it. It exists from the Setup message until the rank is cancelled.
class RankRunner::Work {
 public:
  Work(Transport& transport, Setup setup)
      : transport_(transport),
        setup_(std::move(setup)),
        flow_(setup_.flow),
        formats_(checked(flow_).spec->layout),
        saved_calls_(std::make_shared<RemoteCalls>(transport)),
        plan_(BatchPlan::make(*flow_.spec, flow_.params, flow_.functions,
                              {.finish = [] {},
                               .saved_calls = setup_.result_format.is_saved ? saved_calls_ : nullptr,
                               .skips = true,
                               .result_format = setup_.result_format,
                               .threads = setup_.threads,
                               .call_events = call_events(),
                               .max_failures = setup_.max_failures,
                               .ranks = static_cast<std::size_t>(transport.ranks())})),
        limit_(tbb::global_control::max_allowed_parallelism, setup_.threads),
        runtime_({.threads = setup_.threads}) {
    plan_.results->keep_columns(setup_.kept_columns);
    make_room_for(plan_.load.processes, plan_.load.connections);
    RuntimeAccess::keep_spans_in_memory(runtime_, setup_.trace);
  }

  Work(const Work&) = delete;
  Work& operator=(const Work&) = delete;

  // The stop comes first, so that a record that waits for a saved call ends as cancelled and not as failed.
  ~Work() {
    stop_.request_stop();
    saved_calls_->close();
    try {
      runtime_.shutdown();
      plan_.calls->supervisor.wait_for_programs();
      send_counts(plan_.calls->ledger, transport_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the programs then end with this process
    }
  }

  // Returns how many records this rank can run at once.
  std::size_t capacity() const noexcept {
    if (!plan_.waits) return setup_.threads;
    return std::max(setup_.threads, plan_.load.records != 0 ? plan_.load.records : Limits().blocking_threads);
  }

  RemoteCalls& saved_calls() const noexcept { return *saved_calls_; }
  const CallServices& calls() const noexcept { return *plan_.calls; }

  void start(std::string bytes) {
    const auto running = std::make_shared<RunningUnit>(std::move(bytes), formats_);
    // The clocks of hosts differ, so the first unit is used to work out when the run started by this host's clock.
    if (!knows_run_start_) {
      knows_run_start_ = true;
      run_start_ns_ = unix_time_ns() - running->unit().run_ns;
    }
    saved_calls_->expect_saved(running->unit().has_saved_calls);
    started_.push_back(running);
    runtime_
        .submit(plan_.plan, {{"records", ChunkInput{running.get()}}},
                {.request_id = setup_.request_id, .stop_token = stop_.get_token()})
        .on_done([this, running](const RunHandle& run) { report(*running, run); });
  }

  // Keeps each unit that has run for longer than `recall_after` from starting more of its records.
  void recall_overdue() {
    const Clock::time_point due = Clock::now() - recall_after;
    while (!started_.empty()) {
      const std::shared_ptr<RunningUnit> oldest = started_.front().lock();
      if (oldest && oldest->start() > due) return;
      if (oldest) oldest->recall();
      started_.pop_front();
    }
  }

 private:
  CallEvents call_events() {
    return {
        .note = [this](const std::string& text) { transport_.send({0, Kind::note, text}); },
        .fault =
            [this](const CallFault& fault) {
              transport_.send({0, Kind::fault, to_bytes(List{fault.message, fault.distrusted_source})});
              stop_.request_stop();
            },
        .pause = [this](const std::string& limiter,
                        std::chrono::seconds time) { transport_.send({0, Kind::pause, encode_pause(limiter, time)}); }};
  }

  const Flow& checked(const Flow& flow) const {
    if (Setup::digest_of(flow) == setup_.digest) return flow;
    throw Error(setup_.flow.path + " is not the same workflow there as on rank 0; copy it to every host");
  }

  void report(RunningUnit& running, const RunHandle& run) const {
    try {
      const Result result = run.get();
      if (result.status() == RunStatus::cancelled) return;
      if (!result.ok()) throw Failure(*result.error());
      WorkResults reply{.id = running.unit().id,
                        .duration_ns = std::chrono::nanoseconds(Clock::now() - running.start()).count(),
                        .results = running.take_results(),
                        .observations = formats_.observations(),
                        .tags = result.state().tags()};
      if (setup_.trace != TraceLevel::off) {
        const auto& log = dynamic_cast<const MemoryLog&>(StateCore::of(result.state()).log());
        log.for_each([&](std::uint32_t thread, const TraceEvent& span) {
          put_span(reply.spans, thread, span, log.start_ns() - run_start_ns_);
        });
        reply.lost_spans = log.lost();
      }
      send_counts(plan_.calls->ledger, transport_);
      transport_.send({0, Kind::results, reply.encode()});
    } catch (const std::exception& error) {
      transport_.send({0, Kind::error, error.what()});
    }
  }

  Transport& transport_;
  const Setup setup_;
  const Flow flow_;
  FormatSet formats_;
  const std::shared_ptr<RemoteCalls> saved_calls_;
  const BatchPlan plan_;
  std::stop_source stop_ = make_stop_source();
  bool knows_run_start_ = false;
  std::int64_t run_start_ns_ = 0;  // by this host's clock
  std::deque<std::weak_ptr<RunningUnit>> started_;
  tbb::global_control limit_;
  Runtime runtime_;  // declared last, since its callbacks use the other members
};

RankRunner::RankRunner(Transport& transport) : transport_(transport) {
  transport.send({0, Kind::hello, Hello::of_this_rank().encode()});
}

RankRunner::~RankRunner() = default;

void RankRunner::cancel() {
  cancelled_ = true;
  // Destroying the Work waits for its nodes to stop, so another thread does it.
  if (work_) cancelling_ = std::async(std::launch::async, [work = std::move(work_)]() mutable { work.reset(); });
}

void RankRunner::handle(Message message) {
  if (message.kind == Kind::stop) {
    cancel();
    stop_requested_ = true;
  }
  if (cancelled_) return;
  try {
    if (message.kind == Kind::setup) {
      work_ = std::make_unique<Work>(transport_, Setup::decode(message.bytes));
      transport_.send({0, Kind::ready, to_bytes(work_->capacity())});
    } else if (message.kind == Kind::work_unit) {
      work_->start(std::move(message.bytes));
    } else if (message.kind == Kind::paused) {
      begin_pause(work_->calls(), message.bytes);
    } else {
      work_->saved_calls().take_found_call(std::move(message.bytes));
    }
  } catch (const std::exception& error) {
    transport_.send({0, Kind::error, error.what()});
    cancel();
  }
}

void RankRunner::check_progress() {
  if (work_) work_->recall_overdue();
  if (!stop_requested_ || reported_stopped_) return;
  reported_stopped_ =
      !cancelling_.valid() || cancelling_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  if (reported_stopped_) transport_.send({0, Kind::stopped});
}

}  // namespace cellflow::detail
