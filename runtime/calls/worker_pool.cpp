#include "runtime/calls/worker_pool.hpp"

#include <cellflow/error.hpp>
#include <exception>

#include "runtime/text/text_fields.hpp"

namespace cellflow::detail {

std::string WorkerPool::name() const { return program_->label + " of the node \"" + program_->source + '"'; }

void WorkerPool::ask(WorkerRequest request) {
  if (!unreported_fault_.empty()) {
    request.call->fail(std::exchange(unreported_fault_, {}));
    return;
  }
  waiting_.push_back(std::move(request));
  hand_out_requests();
}

void WorkerPool::hand_out_requests() {
  while (!waiting_.empty()) {
    if (waiting_.front().call->stop_token().stop_requested()) {
      waiting_.pop_front();
    } else if (!idle_.empty()) {
      Worker& worker = *idle_.back();
      idle_.pop_back();
      WorkerRequest request = std::move(waiting_.front());
      waiting_.pop_front();
      worker.ask(std::move(request));
    } else if (!start_worker()) {
      return;
    }
  }
}

// It adds an idle worker, or fails the first request. Returns false if it did neither, and the request must wait.
bool WorkerPool::start_worker() {
  std::shared_ptr<Worker> worker;
  try {
    Worker::Owner& owner = *this;
    worker = std::make_shared<Worker>(host_, *program_, owner, /*may_use_reserve=*/workers_.empty());
  } catch (const OutOfResources& error) {
    if (!workers_.empty()) {
      if (!std::exchange(has_noted_shortage_, true)) host_.events.note(shortage_note(error));
      return false;
    }
    host_.events.fault({.message = name() + " cannot be started: " + error.what()});
    waiting_.front().call->fail(std::current_exception());
  } catch (const Error& error) {
    note_failed_start(std::string("could not be started: ") + error.what());
    waiting_.front().call->fail(std::current_exception());
  }
  if (worker) {
    workers_.emplace(worker.get(), worker);
    idle_.push_back(worker.get());
  } else {
    waiting_.pop_front();
  }
  return true;
}

void WorkerPool::retire_idle_workers() {
  for (Worker* worker : std::exchange(idle_, {})) worker->retire();
}

void WorkerPool::note_answer(Worker& worker) {
  has_answered_ = true;
  failed_starts_ = 0;
  idle_.push_back(&worker);
  hand_out_requests();
}

void WorkerPool::note_retiring(Worker& worker) { std::erase(idle_, &worker); }

void WorkerPool::note_gone(Worker& worker) {
  std::erase(idle_, &worker);
  host_.loop.dispose_of(workers_.at(&worker));
  workers_.erase(&worker);
  hand_out_requests();
}

// The request is handed out again once its worker is gone.
void WorkerPool::take_back(WorkerRequest request) { waiting_.push_front(std::move(request)); }

void WorkerPool::note_failed_start(const std::string& text) {
  constexpr std::size_t most_failed_starts = 5;
  ++failed_starts_;
  if (failed_starts_ != most_failed_starts) return;
  host_.events.fault(
      {.message = name() + " has failed to start " + std::to_string(failed_starts_) + " times in a row: it " + text});
}

void WorkerPool::note_silence() {
  if (program_->protocol == WorkerProgram::Protocol::python) return;
  if (has_answered_ || std::exchange(has_noted_silence_, true)) return;
  host_.events.note(name() +
                    " has not answered yet. It must flush each answer, as print(..., flush=True) does in Python, and "
                    "not wait for the end of its input. If it only takes long to start, set \"startup_timeout\"");
}

void WorkerPool::note_out_of_step(const std::string& text) {
  unreported_fault_ = name() + ' ' + text +
                      ". So its answers may belong to other requests; print anything but answers to standard error";
  host_.events.fault({.message = unreported_fault_, .distrusted_source = program_->source});
}

void WorkerPool::note_stray_line(std::string_view line) {
  if (trimmed(line).empty() || std::exchange(has_noted_stray_line_, true)) return;
  host_.events.note(name() + " has printed " + shown(line) +
                    ", which has no id of a request. Such lines are ignored; print them to standard error");
}

void WorkerPool::note_unusable(const std::string& text) { host_.events.fault({.message = name() + ' ' + text}); }

void WorkerPool::abandon_all(const std::string& reason) {
  idle_.clear();
  const auto workers = std::exchange(workers_, {});
  const auto waiting = std::exchange(waiting_, {});
  for (const auto& worker : workers) worker.second->abandon(reason);
  for (const WorkerRequest& request : waiting) request.call->fail(reason);
}

}  // namespace cellflow::detail
