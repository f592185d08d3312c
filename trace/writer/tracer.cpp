#include <atomic>
#include <cellflow/detail/atomic.hpp>
#include <cellflow/error.hpp>
#include <cellflow/tracer.hpp>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "state/cells/state_core.hpp"
#include "trace/writer/run_trace.hpp"

namespace cellflow {
namespace detail {
namespace {

// Stores a standalone State as one run in the database. The run ends when the State is destroyed, and counts as failed
// if any of its spans failed.
class StandaloneLog final : public SpanLog {
 public:
  StandaloneLog(std::shared_ptr<TraceWriter> writer, const TraceQueue::Claim& buffer, StateCore& state)
      : writer_(std::move(writer)),
        state_(state),
        trace_(writer_->level(), writer_, &buffer, std::make_shared<const PlanShape>(PlanShape{state.schema().name}),
               state.labels(), 0, {}),
        reader_(trace_.take_log()) {}

  StandaloneLog(const StandaloneLog&) = delete;
  StandaloneLog& operator=(const StandaloneLog&) = delete;

  ~StandaloneLog() override {
    // Relaxed: no other thread uses the log any more.
    const std::unique_ptr<const std::string> error(error_.load(std::memory_order_relaxed));
    const TraceQueue::Claim buffer(writer_->buffers());
    trace_.finish(&buffer, error ? "failed" : "ok", error ? std::string_view(*error) : "", state_.labels());
  }

  void record(const Execution& execution) override {
    if (!execution.error.empty()) remember_first_error(execution);
    if (!reader_) return;
    Span span = to_span(execution, state_.schema().name, writer_->options().max_value_bytes);
    const bool values = writer_->level() == TraceLevel::values;
    // Relaxed: the id only has to be unique.
    const std::uint64_t id = next_id_.fetch_add(1, std::memory_order_relaxed);
    TraceEvent event{.id = id,
                     .start_ns = span.start_ns - trace_.start_ns(),
                     .duration_ns = span.duration_ns,
                     .node = TraceEvent::named_in_detail,
                     .status = span.status};
    event.need_detail() = {.error = traced_error(span.error),
                           .usage = std::move(span.usage),
                           .inputs = values ? std::move(span.inputs) : "",
                           .outputs = values ? std::move(span.outputs) : "",
                           .metadata = std::move(span.metadata),
                           .node = std::move(span.node),
                           .parent = std::move(span.parent),
                           .context_name = span.context.name()};
    event.set_path(span.context.path());
    const TraceQueue::Claim buffer(writer_->buffers());
    trace_.add(&buffer, buffer.index(), std::move(event));
  }

  std::vector<Span> spans() const override {
    if (!reader_) throw Error("this State has no spans; set a trace level above off");
    return reader_->spans();
  }

 private:
  void remember_first_error(const Execution& execution) {
    const auto* error = new std::string(Failure(execution.node, execution.context, execution.error).what());
    const std::string* none = nullptr;
    // Relaxed: only the destructor reads the text, after every recording thread is done.
    if (!error_.compare_exchange_strong(none, error, std::memory_order_relaxed)) delete error;
  }

  std::shared_ptr<TraceWriter> writer_;
  StateCore& state_;
  RunTrace trace_;
  std::unique_ptr<SpanLog> reader_;
  Atomic<std::uint64_t> next_id_{1};
  Atomic<const std::string*> error_{nullptr};
};

std::shared_ptr<TraceWriter> open_writer(TraceOptions options) {
  if (options.path.empty()) throw TraceError("a Tracer needs a path; a State by itself keeps its spans in memory");
  return std::make_shared<TraceWriter>(std::move(options));
}

}  // namespace
}  // namespace detail

Tracer::Tracer(TraceOptions options) : writer_(detail::open_writer(std::move(options))) {}

Tracer::~Tracer() { writer_->wait_for_commit(); }

State Tracer::start(const Schema& schema, StateOptions options) {
  writer_->restart_if_failed();
  State state(schema, std::move(options));
  detail::StateCore& core = detail::StateCore::of(state);
  const detail::TraceQueue::Claim buffer(writer_->buffers());
  core.set_log(std::make_unique<detail::StandaloneLog>(writer_, buffer, core));
  return state;
}

void Tracer::flush() { writer_->flush(); }

}  // namespace cellflow
