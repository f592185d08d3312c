#include "runtime/mpi/rank_runner.hpp"

#include <oneapi/tbb/global_control.h>

#include <future>
#include <map>

#include "runtime/cli/process_limits.hpp"
#include "runtime/host/runtime_access.hpp"
#include "runtime/mpi/messages.hpp"
#include "runtime/threads/stop_state.hpp"
#include "state/cells/state_core.hpp"
#include "trace/writer/memory_log.hpp"

namespace cellflow::detail {
namespace {

using Clock = std::chrono::steady_clock;
using Kind = Message::Kind;

constexpr std::chrono::milliseconds recall_after{100};

// The coordinator keeps them. It answers questions in their order.
class RemoteCalls final : public SavedCalls {
 public:
  explicit RemoteCalls(Transport& post) noexcept : post_(post) {}

  std::optional<std::string> find(const RecordKey& key) override {
    std::unique_lock lock(mutex_);
    if (closed_) throw Error("the job is stopping");
    if (!any_saved_) return std::nullopt;
    std::future<std::string> answer = asked_.emplace_back().get_future();
    post_.send({0, Kind::question, std::string(key.bytes())});
    lock.unlock();
    std::string bytes = answer.get();
    return bytes.empty() ? std::nullopt : std::optional(std::move(bytes));
  }

  void add(const RecordKey& key, std::string_view result) override {
    post_.send({0, Kind::step, std::string(key.bytes()).append(result)});
  }

  void expect_saved(bool any) {
    const std::lock_guard lock(mutex_);
    any_saved_ = any;
  }

  void take_answer(std::string bytes) {
    const std::lock_guard lock(mutex_);
    asked_.at(0).set_value(std::move(bytes));
    asked_.pop_front();
  }

  // Whatever waits for an answer throws.
  void close() noexcept {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    asked_.clear();
  }

 private:
  Transport& post_;
  std::mutex mutex_;
  std::deque<std::promise<std::string>> asked_;
  bool any_saved_ = false;
  bool closed_ = false;
};

struct Running {
  explicit Running(std::string message) : bytes(std::move(message)), parcel(WorkUnit::decode(bytes, problems)) {
    // The first is always run, so that every parcel gets somewhere.
    for (InputRecord& record : std::span(parcel.records).subspan(1)) record.recalled = &recalled;
  }

  const Clock::time_point start = Clock::now();
  const std::string bytes;
  std::deque<std::string> problems;
  WorkUnit parcel;
  std::atomic<bool> recalled{false};
  std::size_t given = 0;
  std::vector<Outcome<Value>> results;
};

}  // namespace

class RankRunner::Work {
 public:
  Work(Transport& post, Setup setup)
      : post_(post),
        setup_(std::move(setup)),
        flow_(setup_.flow),
        format_(make_format(setup_.format, checked(flow_).spec->layout)),
        steps_(std::make_shared<RemoteCalls>(post)),
        plan_(BatchPlan::make(*flow_.spec, flow_.params, flow_.functions,
                              {.read = [this](std::string_view text, Value* values) { format_->read(text, values); },
                               .finish = [] {},
                               .steps = setup_.saves ? steps_ : nullptr,
                               .skips = true,
                               .csv = setup_.csv,
                               .threads = setup_.threads})),
        limit_(tbb::global_control::max_allowed_parallelism, setup_.threads),
        runtime_(
            {.threads = setup_.threads, .limits = {.blocking_threads = Limits().blocking_threads + plan_.processes}}) {
    make_room_for(plan_.processes);
    RuntimeAccess::keep_spans_in_memory(runtime_, setup_.trace);
  }

  Work(const Work&) = delete;
  Work& operator=(const Work&) = delete;

  // Records that are waiting for an answer must be cancelled, and not fail.
  ~Work() {
    stop_.request_stop();
    steps_->close();
  }

  // How many records can be at work at once.
  std::size_t places() const noexcept {
    if (!plan_.waits) return setup_.threads;
    return std::max(setup_.threads, plan_.processes != 0 ? plan_.processes : Limits().blocking_threads);
  }

  RemoteCalls& steps() const noexcept { return *steps_; }

  void start(std::string bytes) {
    const auto running = std::make_shared<Running>(std::move(bytes));
    // Hosts' clocks differ, so the first parcel sets this one's against the run's.
    if (!std::exchange(knows_the_time_, true)) run_start_ns_ = unix_time_ns() - running->parcel.run_ns;
    steps_->expect_saved(running->parcel.has_saved_steps);
    const auto source = Source<InputRecord>::batches([running](std::size_t most) {
      const auto rest = std::span(running->parcel.records).subspan(running->given);
      const auto given = rest.first(std::min(most, rest.size()));
      running->given += given.size();
      return std::vector(given.begin(), given.end());
    });
    const auto sink = Sink<Outcome<Value>>::batches([running](std::vector<Outcome<Value>> results) {
      std::ranges::move(results, std::back_inserter(running->results));
    });
    started_.push_back(running);
    runtime_
        .submit(plan_.plan, {{"records", source}, {"results", sink}},
                {.request_id = setup_.request_id, .stop_token = stop_.get_token()})
        .on_done([this, running](const RunHandle& run) { report(*running, run); });
  }

  void recall_overdue() {
    for (const Clock::time_point due = Clock::now() - recall_after; !started_.empty(); started_.pop_front()) {
      const std::shared_ptr<Running> oldest = started_.front().lock();
      if (oldest && oldest->start > due) return;
      if (oldest) oldest->recalled.store(true, std::memory_order_relaxed);  // Relaxed: a hint.
    }
  }

 private:
  const Flow& checked(const Flow& flow) const {
    if (Setup::digest_of(flow) == setup_.digest) return flow;
    throw Error(setup_.flow.path + " is not the same workflow there as on rank 0; copy it to every host");
  }

  void report(Running& running, const RunHandle& run) const {
    try {
      const Result result = run.get();
      if (result.status() == RunStatus::cancelled) return;
      if (!result.ok()) throw Failure(*result.error());
      WorkResults reply{running.parcel.id, std::chrono::nanoseconds(Clock::now() - running.start).count(),
                        std::move(running.results), format_->observations(), result.state().tags()};
      if (setup_.trace != TraceLevel::off) {
        const auto& log = dynamic_cast<const MemoryLog&>(StateCore::of(result.state()).log());
        log.for_each([&](std::uint32_t thread, const TraceEvent& span) {
          put_span(reply.spans, thread, span, log.start_ns() - run_start_ns_);
        });
        reply.lost_spans = log.lost();
      }
      post_.send({0, Kind::results, reply.encode()});
    } catch (const std::exception& error) {
      post_.send({0, Kind::trouble, error.what()});
    }
  }

  Transport& post_;
  const Setup setup_;
  const Flow flow_;
  const std::unique_ptr<RecordFormat> format_;
  const std::shared_ptr<RemoteCalls> steps_;
  const BatchPlan plan_;
  std::stop_source stop_ = make_stop_source();
  bool knows_the_time_ = false;
  std::int64_t run_start_ns_ = 0;  // by this host's clock
  std::deque<std::weak_ptr<Running>> started_;
  tbb::global_control limit_;
  Runtime runtime_;  // last, since its callbacks use the rest
};

RankRunner::RankRunner(Transport& post) : post_(post) { post.send({0, Kind::hello, Hello::of_this_rank().encode()}); }

RankRunner::~RankRunner() = default;

void RankRunner::halt() {
  halted_ = true;
  if (work_) halting_ = std::async(std::launch::async, [work = std::move(work_)]() mutable { work.reset(); });
}

void RankRunner::handle(Message message) {
  if (message.kind == Kind::stop) {
    halt();
    owes_a_bye_ = true;
  }
  if (halted_) return;
  try {
    if (message.kind == Kind::setup) {
      work_ = std::make_unique<Work>(post_, Setup::decode(message.bytes));
      return post_.send({0, Kind::ready, to_bytes(work_->places())});
    }
    message.kind == Kind::parcel ? work_->start(std::move(message.bytes))
                                 : work_->steps().take_answer(std::move(message.bytes));
  } catch (const std::exception& error) {
    post_.send({0, Kind::trouble, error.what()});
    halt();
  }
}

void RankRunner::tend() {
  if (work_) work_->recall_overdue();
  if (!owes_a_bye_ || said_bye_) return;
  said_bye_ = !halting_.valid() || halting_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  if (said_bye_) post_.send({0, Kind::bye});
}

}  // namespace cellflow::detail
