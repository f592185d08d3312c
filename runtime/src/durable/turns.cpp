#include "durable/turns.hpp"

#include "scheduler/run.hpp"
#include "text.hpp"

namespace cellflow::detail {
namespace {

// Whether the holder is this thread, or has started a run that this thread is working for.
bool waits_for_this_thread(std::thread::id holder, const Run* holder_in) noexcept {
  const Run* run = Worker::current_run();
  while (run != nullptr && (run->caller() != holder || run->outer() != holder_in)) run = run->outer();
  return run != nullptr || holder == std::this_thread::get_id();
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
  if (!added && waits_for_this_thread(line.holder, line.holder_in)) {
    throw CheckpointError(std::string("the ") + what_ + ' ' + in_quotes(id) +
                          " is held by the run or update that this call comes from, so the call would wait for ever");
  }
  const std::uint64_t ticket = line.next_ticket++;
  line.changed.wait(lock, [&] { return line.serving == ticket; });
  line.holder = std::this_thread::get_id();
  line.holder_in = Worker::current_run();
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
