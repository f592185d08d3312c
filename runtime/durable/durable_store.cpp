#include "runtime/durable/durable_store.hpp"

#include <utility>

#include "trace/writer/trace_writer.hpp"

namespace cellflow::detail {

std::optional<DurableStore::KnownSession> DurableStore::take_session(const std::string& id) {
  const std::lock_guard lock(mutex_);
  auto node = sessions_.extract(id);
  return node ? std::optional(std::move(node.mapped())) : std::nullopt;
}

void DurableStore::keep_session(const std::string& id, KnownSession session) {
  constexpr std::size_t sessions_kept = 256;
  const std::lock_guard lock(mutex_);
  if (sessions_.size() >= sessions_kept) sessions_.erase(sessions_.begin());
  sessions_.insert_or_assign(id, std::move(session));
}

void DurableStore::forget_sessions() noexcept {
  const std::lock_guard lock(mutex_);
  sessions_.clear();
}

Durability::Durability(TraceWriter* writer, const RuntimeOptions& options, std::function<void()> on_hand_over)
    : writer_(writer),
      own_store_(writer == nullptr ? make_memory_store() : nullptr),
      waits_for_commits_(writer != nullptr && options.checkpoints.commit == Commit::before_successors),
      max_crashes_(options.recovery.max_crashes),
      on_hand_over_(std::move(on_hand_over)),
      newest_(&stores_.emplace_back(*this, writer == nullptr ? *own_store_ : writer->checkpoints())) {
  if (max_crashes_ == 0) throw Error("the recovery's max_crashes must be at least 1");
  if (writer != nullptr) has_database_.set();
}

DurableStore& Durability::for_reading() {
  if (has_database_.is_inherited()) refuse_after_fork("use the database");
  DurableStore& newest = *newest_.load(std::memory_order_acquire);  // Acquire: pairs with the release below.
  if (writer_ == nullptr || &newest.store() == &writer_->checkpoints()) return newest;
  const std::lock_guard lock(mutex_);
  CheckpointStore& reopened = writer_->checkpoints();
  if (&stores_.back().store() != &reopened) {
    stores_.back().forget_sessions();
    newest_.store(&stores_.emplace_back(*this, reopened), std::memory_order_release);  // Release: publishes the store.
  }
  return stores_.back();
}

DurableStore& Durability::for_writing() {
  if (writer_ != nullptr && !is_resumed_by_caller_) writer_->restart_if_failed();
  return for_reading();
}

}  // namespace cellflow::detail
