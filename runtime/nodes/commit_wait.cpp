#include "runtime/nodes/commit_wait.hpp"

#include <new>

namespace cellflow::detail {
namespace {

// This blocks the thread, so it is used only when the store has failed or there is no memory for a better way.
void stop_unless_committed(CheckpointStore& store, StopState& stop) noexcept {
  try {
    store.wait_until_committed();
  } catch (...) {
    stop.request(StopState::Reason::cancel);
  }
}

// It is resumed once to start the wait, and once more if the store had not settled by then. It deletes itself.
class CommitWait final : public Task {
 public:
  CommitWait(CheckpointStore& store, TaskGroup& tasks, StopState& stop, Task& next) noexcept
      : store_(store), tasks_(tasks), stop_(stop), next_(next) {}

  Task* resume(TaskRunner& /*runner*/) noexcept override {
    try {
      if (!waited_) {
        waited_ = true;
        if (store_.when_settled([this] { tasks_.post(*this); })) return nullptr;
      }
      store_.throw_if_failed();
    } catch (...) {
      stop_unless_committed(store_, stop_);
    }
    Task* next = &next_;
    delete this;
    return next;
  }

 private:
  CheckpointStore& store_;
  TaskGroup& tasks_;
  StopState& stop_;
  Task& next_;
  bool waited_ = false;
};

}  // namespace

Task* after_commit(CheckpointStore& store, TaskGroup& tasks, StopState& stop, Task& next) noexcept {
  if (Task* wait = new (std::nothrow) CommitWait(store, tasks, stop, next)) return wait;
  stop_unless_committed(store, stop);
  return &next;
}

}  // namespace cellflow::detail
