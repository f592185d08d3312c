#include "runtime/nodes/commit_wait.hpp"

#include "runtime/host/run.hpp"

namespace cellflow::detail {
namespace {

void stop_unless_committed(Run& run) noexcept {
  try {
    run.engine().vault().store().wait_until_committed();
  } catch (...) {
    run.stop();
  }
}

class CommitWait final : public Task {
 public:
  CommitWait(Run& run, Task& next) noexcept : run_(run), next_(next) {}

  Task* resume(TaskRunner& /*worker*/) noexcept override {
    CheckpointStore& store = run_.engine().vault().store();
    try {
      if (!std::exchange(waited_, true) && store.when_settled([this, inbox = run_.inbox()] { inbox->post(*this); }))
        return nullptr;
      store.throw_if_failed();
    } catch (...) {
      stop_unless_committed(run_);
    }
    Task* next = &next_;
    delete this;
    return next;
  }

 private:
  Run& run_;
  Task& next_;
  bool waited_ = false;
};

}  // namespace

Task* after_commit(Run& run, Task& next) noexcept {
  if (Task* wait = new (std::nothrow) CommitWait(run, next)) return wait;
  stop_unless_committed(run);  // with no memory, it is the thread that waits
  return &next;
}

}  // namespace cellflow::detail
