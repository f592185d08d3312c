#include "runtime/requests/request.hpp"

#include <ranges>
#include <utility>

#include "runtime/threads/stop_state.hpp"
#include "runtime/threads/thread_scope.hpp"

namespace cellflow::detail {

// Sends one flight on a thread of the blocking pool, and keeps its time.
class Request::PoolJob final : public BlockingPool::Job {
 public:
  PoolJob(std::shared_ptr<Flight> flight, Timers& timers) noexcept : flight_(std::move(flight)), timers_(timers) {}

 private:
  void work() noexcept override {
    Request& first = *flight_->requests().front();
    if (flight_->starts_over_if_first_is_stopped()) return;
    const ThreadScope scope({.permits = &settings.permits});
    try {
      std::optional<Timer> timer;
      if (flight_->timeout().count() != 0)
        timer.emplace(timers_, instant_after(flight_->timeout()), [this] { stop_attempts(); });
      first.send_or_fail(flight_);
    } catch (...) {
      flight_->fail(std::current_exception());
    }
  }

  // The first request is stopped last, so that none of the others starts over.
  void stop_attempts() noexcept {
    for (const std::shared_ptr<Request>& request : std::views::reverse(flight_->requests())) request->expire();
  }

  void finish() noexcept override { flight_.reset(); }

  std::shared_ptr<Flight> flight_;
  Timers& timers_;
};

Request::Request(NodeContext& context) : Request(context, request_settings_of(context)) {}

Request::Request(NodeContext& context, RequestSettings settings)
    : CompletionBase(context),
      Waiter(context.stop_token(), settings.job.owner, settings.job.is_urgent),
      own_queue_(std::move(settings.queue)) {
  if (own_queue_ && own_queue_->route().sends_on_pool) settings_ = std::move(settings.job);
}

void Request::submit(const std::shared_ptr<Request>& request) noexcept {
  try {
    if (request->own_queue_) {
      request->own_queue_->submit(request);
    } else {
      request->depart({request}, Place(nullptr, nullptr));
    }
  } catch (...) {
    request->refuse(std::current_exception());
  }
}

void Request::depart(Group group, Place place) noexcept {
  try {
    const auto flight = std::make_shared<Flight>(group, std::move(place));
    if (settings_) {
      const auto job = std::make_shared<PoolJob>(flight, own_queue_->timers());
      job->settings = *settings_;
      own_queue_->pool().submit(job);
    } else {
      send_or_fail(flight);
    }
  } catch (...) {
    for (const std::shared_ptr<Waiter>& waiter : group)
      std::static_pointer_cast<Request>(waiter)->refuse(std::current_exception());
  }
}

void Request::send_or_fail(const std::shared_ptr<Flight>& flight) noexcept {
  try {
    send(flight);
  } catch (...) {
    if (!flight->starts_over_if_first_is_stopped()) flight->fail(std::current_exception());
  }
}

void Request::turn_away(const std::exception_ptr& error) noexcept {
  if (error) {
    refuse(error);
  } else {
    abandon();
  }
}

void Request::publish(Value value) const noexcept {
  Slot output;
  output.publish(std::move(value));
  succeed(&output);
}

Flight::Flight(const Waiter::Group& group, Waiter::Place place) : place_(std::move(place)), unstopped_(group.size()) {
  requests_.reserve(group.size());
  for (const std::shared_ptr<Waiter>& waiter : group) requests_.push_back(std::static_pointer_cast<Request>(waiter));
  if (requests_.size() == 1) {
    token_ = requests_.front()->stop_token();
    return;
  }
  source_ = make_stop_source();
  token_ = source_.get_token();
  for (const std::shared_ptr<Request>& request : requests_)
    on_stop_.emplace_back(request->stop_token(), [this] { note_stopped_request(); });
}

// Relaxed: the count publishes nothing, and only decides which thread requests the stop.
void Flight::note_stopped_request() noexcept {
  if (unstopped_.fetch_sub(1, std::memory_order_relaxed) == 1) std::stop_source(source_).request_stop();
}

void Flight::fail(const std::exception_ptr& error) const noexcept {
  for (const std::shared_ptr<Request>& request : requests_) request->refuse(error);
}

void Flight::time_out() const noexcept {
  for (const std::shared_ptr<Request>& request : requests_) request->expire();
}

bool Flight::starts_over_if_first_is_stopped() const noexcept {
  if (!requests_.front()->stop_token().stop_requested()) return false;
  for (std::size_t i = 1; i < requests_.size(); ++i) Request::submit(requests_[i]);
  return true;
}

}  // namespace cellflow::detail
