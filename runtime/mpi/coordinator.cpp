#include "runtime/mpi/coordinator.hpp"

#include <algorithm>

#include "runtime/mpi/balancer.hpp"
#include "runtime/mpi/batch_ends.hpp"
#include "runtime/mpi/job_trace.hpp"

namespace cellflow::detail {
namespace {

using Kind = Message::Kind;
using Clock = std::chrono::steady_clock;

class Coordinator {
 public:
  Coordinator(Rank& rank, const BatchRun& run)
      : rank_(rank), run_(run), batch_(run.batch), options_(run.flags.batch.run), places_(ranks()) {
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
    rank_.stop_all([this](const Message& message) {
      if (message.kind == Kind::step) save_step(message);
    });
    return conclude(failure);
  }

 private:
  std::size_t ranks() const noexcept { return static_cast<std::size_t>(rank_.post().ranks()); }

  // False if a signal came first.
  template <class Done>
  bool work_until(Done done) {
    for (Clock::time_point next_tick; signal_ == 0 && !done();) {
      rank_.step([this](Message message) { handle(std::move(message)); });
      if (Clock::now() < next_tick) continue;
      run_.tick();
      next_tick = Clock::now() + std::chrono::milliseconds(200);
    }
    return signal_ == 0;
  }

  // Nothing runs, and nothing that is saved changes, until every rank has loaded the workflow.
  bool set_up_ranks() {
    if (!work_until([&] { return hellos_.size() == ranks(); })) return false;
    const RunFlags& flags = run_.flags;
    Setup setup{flags.flow,
                Setup::digest_of(run_.flow),
                batch_.format().description(),
                batch_.csv(),
                flags.batch.saves ? flags.trace : TraceLevel::off,
                flags.batch.saves,
                0,
                options_.request_id};
    std::map<std::string, std::size_t> sharing;
    for (const auto& [rank, hello] : hellos_) ++sharing[hello.place];
    for (const auto& [rank, hello] : hellos_) {
      if (hello.version != hellos_.at(0).version)
        throw Error("rank " + std::to_string(rank) + " is cellflow " + hello.version + ", and rank 0 is " +
                    hellos_.at(0).version);
      setup.threads = flags.threads != 0 ? flags.threads : std::max<std::size_t>(1, hello.cpus / sharing[hello.place]);
      threads_ += setup.threads;
      rank_.post().send({rank, Kind::setup, setup.encode()});
    }
    return work_until([&] { return ready_ == ranks(); });
  }

  void run_records() {
    if (run_.flags.batch.saves) {
      writer_ = std::make_shared<TraceWriter>(TraceOptions{.path = run_.flags.database, .level = run_.flags.trace});
      batch_.open_store(writer_->checkpoints());
      trace_ = std::make_unique<JobTrace>(writer_, batch_.plan(), options_, threads_);
    }
    dealer_ = std::make_unique<Balancer>(places_, batch_.plan().waits);
    ends_ = std::make_unique<BatchEnds>(batch_, dealer_->window(), [&post = rank_.post()] { post.wake(); });
    WorkUnit parcel{0, 0, batch_.saved() != nullptr && batch_.saved()->has_steps(), {}};
    work_until([&] {
      dealer_->add(ends_->take_records());
      while (const std::optional<int> rank = dealer_->deal(parcel)) {
        parcel.run_ns = trace_ ? trace_->now() : 0;
        rank_.post().send({*rank, Kind::parcel, parcel.encode()});
      }
      return ends_->is_over();
    });
  }

  static RecordKey key_in(const Message& message) {
    RecordKey key;
    std::ranges::copy(ByteReader(message.bytes).bytes(sizeof key), key.data.begin());
    return key;
  }

  void save_step(const Message& message) noexcept {
    try {
      batch_.saved()->add(key_in(message), std::string_view(message.bytes).substr(sizeof(RecordKey)));
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next save of results reports it
    }
  }

  void take_results(const Message& message) {
    WorkResults reply = WorkResults::decode(message.bytes);
    batch_.format().add_observations(reply.observations);
    if (trace_) trace_->add(message.rank, reply);
    ends_->put_results(dealer_->collect(message.rank, reply));
  }

  void handle(Message message) {
    switch (message.kind) {
      case Kind::hello: hellos_.emplace(message.rank, Hello::decode(message.bytes)); return;
      case Kind::ready:
        places_.at(static_cast<std::size_t>(message.rank)) = from_bytes(message.bytes).as<std::size_t>();
        ++ready_;
        return;
      case Kind::signalled: signal_ = std::stoi(message.bytes); return;
      case Kind::results: return take_results(message);
      case Kind::step: return save_step(message);
      case Kind::question:
        return rank_.post().send({message.rank, Kind::answer, batch_.saved()->find(key_in(message)).value_or("")});
      default: throw Error("rank " + std::to_string(message.rank) + ": " + std::move(message.bytes));
    }
  }

  Ending conclude(const std::exception_ptr& failure) {
    Ending ending{failure || batch_.finished() ? 0 : signal_};
    std::exception_ptr broken;
    try {
      if (failure) std::rethrow_exception(failure);
    } catch (const RecordsFailed& error) {
      ending.reason = error.what();
    } catch (const std::exception& error) {
      ending.reason = error.what();
      broken = failure;
    }
    const RunStatus status = failure ? RunStatus::failed : ending.signal != 0 ? RunStatus::cancelled : RunStatus::ok;
    if (trace_) {
      const Failure error(run_.flow.spec->name, {}, failure ? ending.reason : "cancelled");
      trace_->finish(status, status == RunStatus::ok ? "" : error.what());
    }
    if (broken) std::rethrow_exception(broken);
    return ending;
  }

  Rank& rank_;
  const BatchRun& run_;
  Batch& batch_;
  RunOptions options_;
  std::map<int, Hello> hellos_;
  std::vector<std::size_t> places_;
  std::size_t ready_ = 0;
  std::size_t threads_ = 0;
  int signal_ = 0;
  std::shared_ptr<TraceWriter> writer_;
  std::unique_ptr<JobTrace> trace_;
  std::unique_ptr<Balancer> dealer_;
  std::unique_ptr<BatchEnds> ends_;
};

}  // namespace

Ending coordinate(Rank& rank, const BatchRun& run) {
  rank.catch_signals();
  return Coordinator(rank, run).run();
}

}  // namespace cellflow::detail
