#include "runtime/calls/event_loop.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <exception>
#include <span>

namespace cellflow::detail {
namespace {

void add_to_epoll(const Descriptor& epoll, int descriptor, std::uint32_t events, std::uint64_t id) {
  epoll_event event{.events = events, .data = {.u64 = id}};
  if (epoll_ctl(epoll.number(), EPOLL_CTL_ADD, descriptor, &event) != 0)
    throw_system_error("cannot watch a program or a connection", errno);
}

}  // namespace

EventLoop::Watch::Watch(EventLoop& loop, int descriptor, Event event, Handler handler)
    : loop_(loop), descriptor_(descriptor), id_(loop.new_id()) {
  loop.watches_.emplace(id_, std::move(handler));
  const std::uint32_t to_read = event != Event::writable ? std::uint32_t{EPOLLIN} : 0;
  const std::uint32_t to_write = event != Event::readable ? std::uint32_t{EPOLLOUT} : 0;
  add_to_epoll(loop.epoll_, descriptor_, to_read | to_write, id_);
}

// Closing the descriptor would not be enough, since a child that is just starting has a copy of it.
EventLoop::Watch::~Watch() {
  epoll_ctl(loop_.epoll_.number(), EPOLL_CTL_DEL, descriptor_, nullptr);
  loop_.watches_.erase(id_);
}

EventLoop::Alarm::Alarm(EventLoop& loop, std::chrono::nanoseconds delay, Handler handler)
    : loop_(loop), key_(instant_after(delay), loop.new_id()) {
  loop.alarms_.emplace(key_, std::move(handler));
}

EventLoop::EventLoop()
    : epoll_(epoll_create1(EPOLL_CLOEXEC), "cannot watch programs"),
      wake_event_(eventfd(0, EFD_CLOEXEC), "cannot watch programs") {
  // With EPOLLET each write is one event, so the count never has to be read.
  add_to_epoll(epoll_, wake_event_.number(), EPOLLIN | EPOLLET, 0);
}

void EventLoop::post(Handler handler) {
  std::unique_lock lock(mutex_);
  posted_.push_back(std::move(handler));
  const bool is_first = posted_.size() == 1;
  lock.unlock();
  if (is_first) eventfd_write(wake_event_.number(), 1);
}

int EventLoop::milliseconds_to_wait() const noexcept {
  if (alarms_.empty()) return -1;
  const std::chrono::nanoseconds left = alarms_.begin()->first.first - std::chrono::steady_clock::now();
  const std::chrono::nanoseconds wait = std::clamp<std::chrono::nanoseconds>(left, {}, std::chrono::hours(1));
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(wait).count());
}

void EventLoop::call(const Handler& handler) {
  handler();
  disposed_.clear();
}

// A thread may be waiting for any of the handlers, so each is called even if an earlier one throws.
void EventLoop::call_posted() {
  std::vector<Handler> handlers;
  {
    const std::lock_guard lock(mutex_);
    handlers.swap(posted_);
  }
  std::exception_ptr error;
  for (Handler& handler : handlers) {
    try {
      call(std::exchange(handler, nullptr));
    } catch (...) {
      error = std::current_exception();
    }
  }
  if (error) std::rethrow_exception(error);
}

void EventLoop::call_due_alarms() {
  const Instant now = std::chrono::steady_clock::now();
  while (!alarms_.empty() && alarms_.begin()->first.first <= now) call(alarms_.extract(alarms_.begin()).mapped());
}

void EventLoop::run_once() {
  disposed_.clear();
  std::array<epoll_event, 64> buffer{};
  const int count = epoll_wait(epoll_.number(), buffer.data(), buffer.size(), milliseconds_to_wait());
  const std::span events(buffer.data(), static_cast<std::size_t>(std::max(count, 0)));
  // This comes first, since its event would not come again after an exception.
  call_posted();
  for (const epoll_event& event : events) {
    // An earlier handler may have destroyed the Watch. This one may too, so a copy of it is called.
    const std::uint64_t id = event.data.u64;
    const auto watch = watches_.find(id);
    if (watch != watches_.end()) call(Handler(watch->second));
  }
  call_due_alarms();
}

}  // namespace cellflow::detail
