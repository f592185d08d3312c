#include "durable/turns.hpp"

#include "scheduler/run.hpp"
#include "text.hpp"

namespace cellflow::detail {
namespace {

// Whether `thread` is this one, or is waiting in run() for the node that this one is running.
bool waits_for_this_thread(std::thread::id thread) noexcept {
  const Run* run = Worker::current() != nullptr ? &Worker::current()->run() : nullptr;
  while (run != nullptr && run->caller() != thread) run = run->outer();
  return run != nullptr || thread == std::this_thread::get_id();
}

}  // namespace

Turns::Turn::~Turn() {
  if (turns_ == nullptr) return;
  const std::lock_guard lock(turns_->mutex_);
  Line& line = line_->second;
  line.holder = {};
  if (++line.serving == line.next_ticket) {
    turns_->lines_.erase(line_);
  } else {
    line.changed.notify_all();
  }
}

Turns::Turn Turns::take(const std::string& id) {
  std::unique_lock lock(mutex_);
  const auto [entry, added] = lines_.try_emplace(id);
  Line& line = entry->second;
  if (!added && waits_for_this_thread(line.holder)) {
    throw CheckpointError(std::string("the ") + what_ + ' ' + in_quotes(id) +
                          " is held by the run or update that this call comes from, so the call would wait for ever");
  }
  const std::uint64_t ticket = line.next_ticket++;
  line.changed.wait(lock, [&] { return line.serving == ticket; });
  line.holder = std::this_thread::get_id();
  return {*this, entry};
}

std::optional<Turns::Turn> Turns::try_take(const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto [entry, added] = lines_.try_emplace(id);
  if (!added) return std::nullopt;
  entry->second.next_ticket = 1;
  return Turn(*this, entry);
}

}  // namespace cellflow::detail
