#include "runtime/durable/live_requests.hpp"

#include <algorithm>
#include <utility>

#include "state/cells/span_log.hpp"

namespace cellflow::detail {

LiveRequests::Entry::Entry(LiveRequests& owner, const std::string& request_id, std::uint64_t serial, StopState& stop)
    : owner_(owner) {
  stop.own_a_token();
  const std::stop_source cancels = make_stop_source();
  on_cancel_.emplace(cancels.get_token(), Cancel{&stop});
  const std::lock_guard lock(owner.mutex_);
  position_ = owner.by_id_.emplace(request_id, Known{serial != 0 ? serial : owner.next_serial(), cancels});
}

LiveRequests::Entry::~Entry() {
  on_cancel_.reset();
  const std::lock_guard lock(owner_.mutex_);
  owner_.by_id_.erase(position_);
}

void LiveRequests::Entry::take_answers_in(std::shared_ptr<OpenWaits> waits) noexcept {
  const std::lock_guard lock(owner_.mutex_);
  position_->second.waits = std::move(waits);
}

std::uint64_t LiveRequests::next_serial() noexcept {
  last_serial_ = std::max(last_serial_ + 1, static_cast<std::uint64_t>(unix_time_ns()));
  return last_serial_;
}

bool LiveRequests::has(const std::string& request_id) const {
  const std::lock_guard lock(mutex_);
  return by_id_.contains(request_id);
}

// A stop runs users' callbacks, so it is requested after the mutex has been released.
void LiveRequests::cancel(const std::string& request_id) {
  std::vector<std::stop_source> sources;
  {
    const std::lock_guard lock(mutex_);
    const auto [first, last] = by_id_.equal_range(request_id);
    for (auto known = first; known != last; ++known) sources.push_back(known->second.cancels);
  }
  // The latest goes first, so that the end of one attempt does not let the next one start.
  std::ranges::reverse(sources);
  for (std::stop_source& source : sources) source.request_stop();
}

std::shared_ptr<OpenWaits> LiveRequests::open_waits(const std::string& request_id) const {
  const std::lock_guard lock(mutex_);
  const auto [first, last] = by_id_.equal_range(request_id);
  const auto found = std::find_if(first, last, [](const auto& known) { return known.second.waits != nullptr; });
  return found != last ? found->second.waits : nullptr;
}

void LiveRequests::add_serials(const std::string* request_id, std::set<std::uint64_t>& serials) const {
  const auto [first, last] =
      request_id != nullptr ? by_id_.equal_range(*request_id) : std::pair(by_id_.begin(), by_id_.end());
  for (auto known = first; known != last; ++known) serials.insert(known->second.serial);
}

// A row is left out if its request was live before the read or is live after it, or has come and gone in between.
std::vector<SavedRequest> LiveRequests::interrupted_of(const CheckpointReader& store, const std::string* request_id) {
  std::set<std::uint64_t> live;
  std::unique_lock lock(mutex_);
  add_serials(request_id, live);
  const std::uint64_t before = next_serial();
  lock.unlock();
  std::vector<SavedRequest> found =
      request_id != nullptr ? RunLog(store, *request_id).requests() : RunLog::all_requests(store);
  if (found.empty()) return found;
  lock.lock();
  add_serials(request_id, live);
  std::erase_if(found, [&](const SavedRequest& request) {
    return live.contains(request.serial) || (request.serial > before && request.serial <= last_serial_);
  });
  // New requests come after these, even if the clock has been set back.
  for (const SavedRequest& request : found) last_serial_ = std::max(last_serial_, request.serial);
  return found;
}

std::vector<SavedRequest> LiveRequests::interrupted(const CheckpointReader& store, const std::string& request_id) {
  return interrupted_of(store, &request_id);
}

std::vector<SavedRequest> LiveRequests::interrupted(const CheckpointReader& store) {
  return interrupted_of(store, nullptr);
}

}  // namespace cellflow::detail
