#include "scheduler/worker.hpp"

#include "scheduler/run.hpp"

namespace cellflow::detail {
namespace {

thread_local const Worker* innermost = nullptr;

}  // namespace

Worker::Worker(Run& run, Seat seat, TaskGroup* group)
    : run_(run),
      engine_(run.engine()),
      seat_(seat),
      group_(group),
      lane_(run.engine().lanes()),
      costs_(lane_->costs(run.shared_plan())),
      buffer_(run.engine().writer() ? &lane_->buffer(run.engine().writer()->buffers()) : nullptr),
      outer_(std::exchange(innermost, this)) {
  // Every node rounds as the caller does, or a result would depend on which thread ran it.
  if (!inside()) return;
  fegetmode(&own_float_mode_);
  fesetmode(&run.float_mode());
}

Worker::~Worker() {
  if (inside()) fesetmode(&own_float_mode_);
  innermost = outer_;
}

const Run* Worker::current_run() noexcept { return innermost != nullptr ? &innermost->run_ : nullptr; }

bool Worker::seated_in(const Engine& engine) noexcept {
  const Worker* worker = innermost;
  while (worker != nullptr && !worker->inside()) worker = worker->outer_;
  return worker != nullptr && &worker->engine_ == &engine;
}

Worker::Unfinished Worker::drive(Task* task) noexcept {
  for (;;) {
    while (task != nullptr && !must_yield()) task = task->resume(*this);
    if (held_ == nullptr || seat_ == Seat::outside) return {task, std::exchange(held_, nullptr)};
    task = std::exchange(held_, held_->older_);
  }
}

void Worker::take_over(Unfinished unfinished) noexcept {
  while (unfinished.held != nullptr) spawn(*std::exchange(unfinished.held, unfinished.held->older_));
  drive(unfinished.next);
}

void Worker::spawn(Task& task) noexcept {
  if (seat_ == Seat::sharing || seat_ == Seat::helper) return run_.inbox()->post(task);
  try {
    if (seat_ == Seat::arena) return group_->spawn(run_, task);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): then this thread runs it later
  }
  task.older_ = std::exchange(held_, &task);
}

std::uint64_t Worker::next_span_id() noexcept { return lane_->next_span_id(run_.engine().unreserved_span_ids()); }

}  // namespace cellflow::detail
