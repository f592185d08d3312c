#include "runtime/mpi/coordinator.hpp"

#include <algorithm>
#include <cellflow/error.hpp>
#include <cellflow/failure.hpp>
#include <chrono>
#include <cstddef>
#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/mpi/balancer.hpp"
#include "runtime/mpi/batch_ends.hpp"
#include "runtime/mpi/job_trace.hpp"
#include "runtime/mpi/messages.hpp"
#include "runtime/mpi/remote_calls.hpp"
#include "state/encoding/binary.hpp"

namespace cellflow::detail {
namespace {

using Kind = Message::Kind;
using Clock = std::chrono::steady_clock;

// Runs a batch on rank 0. It sets up every rank, hands out the records, and gathers the results, saved calls and spans.
class Coordinator {
 public:
  Coordinator(Rank& rank, const BatchRun& run)
      : rank_(rank), run_(run), batch_(run.batch), options_(run.flags.batch.run), capacities_(ranks()) {
    options_.request_id = Labels({}, {}, {}).ids().request;
  }

  Ending run() {
    std::exception_ptr failure;
    try {
      if (set_up_ranks()) run_records();
    } catch (...) {
      failure = std::current_exception();
    }
    ends_.reset();
    // The ranks end their workers as they stop, which can still bring a fault to light.
    rank_.stop_all([this](const Message& message) {
      if (message.kind == Kind::save_call) save_call(message);
      if (message.kind == Kind::calls) add_counts(batch_.plan().calls->ledger, message.bytes);
      if (message.kind == Kind::fault) take_fault(message);
      if (message.kind == Kind::signalled && signal_ == 0) signal_ = std::stoi(message.bytes);
    });
    try {
      batch_.end_programs();
      if (!failure && signal_ == 0) batch_.finish();
    } catch (...) {
      failure = std::current_exception();
    }
    return conclude(failure);
  }

 private:
  std::size_t ranks() const noexcept { return static_cast<std::size_t>(rank_.transport().ranks()); }

  // Handles at most one message, and calls the batch's tick if that is due.
  void poll_and_tick(Clock::time_point& next_tick) {
    rank_.poll_once([this](Message message) { handle(std::move(message)); });
    if (Clock::now() < next_tick) return;
    run_.tick();
    next_tick = Clock::now() + std::chrono::milliseconds(200);
  }

  // Handles messages until `done` returns true. Returns false if a signal came first.
  template <class Done>
  bool work_until(Done done) {
    Clock::time_point next_tick;
    while (signal_ == 0 && !done()) poll_and_tick(next_tick);
    return signal_ == 0;
  }

  // Waits until every rank has loaded the workflow. Until then no record runs and no saved data changes. Returns false
  // if a signal came first.
  bool set_up_ranks() {
    if (!work_until([&] { return hellos_.size() == ranks(); })) return false;
    const RunFlags& flags = run_.flags;
    Setup setup{.flow = flags.flow,
                .digest = Setup::digest_of(run_.flow),
                .result_format = {.destinations = flags.batch.destinations,
                                  .raw_csv = flags.batch.raw_csv,
                                  .is_saved = flags.batch.saves},
                .kept_columns = batch_.kept_columns(),
                .trace = flags.batch.saves ? flags.trace : TraceLevel::off,
                .threads = 0,
                .max_failures = flags.batch.max_failures,
                .request_id = options_.request_id};
    std::map<std::string, std::size_t> ranks_sharing;
    for (const auto& [rank, hello] : hellos_) ++ranks_sharing[hello.host_and_cpus];
    for (const auto& [rank, hello] : hellos_) {
      if (hello.version != hellos_.at(0).version)
        throw Error("rank " + std::to_string(rank) + " is cellflow " + hello.version + ", and rank 0 is " +
                    hellos_.at(0).version);
      setup.threads = flags.threads != 0 ? flags.threads
                                         : std::max<std::size_t>(1, hello.cpus / ranks_sharing[hello.host_and_cpus]);
      threads_ += setup.threads;
      rank_.transport().send({rank, Kind::setup, setup.encode()});
    }
    return work_until([&] { return ready_ranks_ == ranks(); });
  }

  void run_records() {
    if (run_.flags.batch.saves) {
      writer_ = std::make_shared<TraceWriter>(TraceOptions{.path = run_.flags.database, .level = run_.flags.trace});
      batch_.open_store(writer_->checkpoints());
      trace_ = std::make_unique<JobTrace>(writer_, batch_.plan(), options_, threads_);
    }
    balancer_ = std::make_unique<Balancer>(capacities_, batch_.plan().waits);
    ends_ = std::make_unique<BatchEnds>(batch_, balancer_->window(),
                                        [&transport = rank_.transport()] { transport.wake(); });
    const bool has_saved_calls = batch_.saved() != nullptr && batch_.saved()->has_saved_calls();
    WorkUnit unit{.id = 0, .run_ns = 0, .has_saved_calls = has_saved_calls, .records = {}};
    Clock::time_point next_tick;
    while (signal_ == 0 && !has_fault_) {
      hand_out_records(unit);
      if (ends_->is_over()) return;
      poll_and_tick(next_tick);
    }
  }

  // Sends work to the ranks that have room for it. `unit` is reused for each message.
  void hand_out_records(WorkUnit& unit) {
    balancer_->add(ends_->take_records());
    while (true) {
      const std::optional<int> rank = balancer_->assign(unit);
      if (!rank) return;
      unit.run_ns = trace_ ? trace_->now() : 0;
      rank_.transport().send({*rank, Kind::work_unit, unit.encode()});
    }
  }

  void pass_on_pause(const Message& message) {
    for (int rank = 0; rank < rank_.transport().ranks(); ++rank) {
      if (rank != message.rank) rank_.transport().send({rank, Kind::paused, message.bytes});
    }
  }

  void save_call(const Message& message) noexcept {
    try {
      CallMessage::decode(message.bytes).save_in(*batch_.saved());
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next save of results reports the error
    }
  }

  void take_fault(const Message& message) {
    const Value texts = from_bytes(message.bytes);
    batch_.note_fault({.message = texts.at(0).as<std::string>(), .distrusted_source = texts.at(1).as<std::string>()});
    has_fault_ = true;
  }

  void take_results(const Message& message) {
    WorkResults reply = WorkResults::decode(message.bytes);
    batch_.formats().add_observations(reply.observations);
    if (trace_) trace_->add(message.rank, reply);
    ends_->put_results(balancer_->collect(message.rank, reply));
  }

  void handle(Message message) {
    switch (message.kind) {
      case Kind::hello: hellos_.emplace(message.rank, Hello::decode(message.bytes)); return;
      case Kind::ready:
        capacities_.at(static_cast<std::size_t>(message.rank)) = from_bytes(message.bytes).as<std::size_t>();
        ++ready_ranks_;
        return;
      case Kind::signalled: signal_ = std::stoi(message.bytes); return;
      case Kind::fault: take_fault(message); return;
      case Kind::note:
        if (notes_.insert(message.bytes).second) batch_.note(message.bytes);
        return;
      case Kind::results: take_results(message); return;
      case Kind::save_call: save_call(message); return;
      case Kind::calls: add_counts(batch_.plan().calls->ledger, message.bytes); return;
      case Kind::pause: pass_on_pause(message); return;
      case Kind::find_call:
        rank_.transport().send(
            {message.rank, Kind::found_call, CallMessage::decode(message.bytes).find_in(*batch_.saved())});
        return;
      default: throw Error("rank " + std::to_string(message.rank) + ": " + std::move(message.bytes));
    }
  }

  // Finishes the trace, and returns how the batch ended. It rethrows `failure`, unless that is RecordsFailed.
  Ending conclude(const std::exception_ptr& failure) {
    Ending ending{.signal = failure || batch_.finished() ? 0 : signal_};
    std::exception_ptr fatal_error;
    try {
      if (failure) std::rethrow_exception(failure);
    } catch (const RecordsFailed& error) {
      ending.reason = error.what();
    } catch (const std::exception& error) {
      ending.reason = error.what();
      fatal_error = failure;
    }
    RunStatus status = RunStatus::ok;
    if (failure) {
      status = RunStatus::failed;
    } else if (ending.signal != 0) {
      status = RunStatus::cancelled;
    }
    if (trace_) {
      const Failure error(run_.flow.spec->name, {}, failure ? ending.reason : "cancelled");
      trace_->finish(status, status == RunStatus::ok ? "" : error.what());
    }
    if (fatal_error) std::rethrow_exception(fatal_error);
    return ending;
  }

  Rank& rank_;
  const BatchRun& run_;
  Batch& batch_;
  RunOptions options_;
  std::map<int, Hello> hellos_;
  std::vector<std::size_t> capacities_;
  std::size_t ready_ranks_ = 0;
  std::size_t threads_ = 0;  // the total over all ranks
  int signal_ = 0;
  bool has_fault_ = false;
  std::set<std::string> notes_;  // so that each is shown once, however many ranks send it
  std::shared_ptr<TraceWriter> writer_;
  std::unique_ptr<JobTrace> trace_;
  std::unique_ptr<Balancer> balancer_;
  std::unique_ptr<BatchEnds> ends_;
};

}  // namespace

Ending coordinate(Rank& rank, const BatchRun& run) {
  rank.catch_signals();
  return Coordinator(rank, run).run();
}

}  // namespace cellflow::detail
