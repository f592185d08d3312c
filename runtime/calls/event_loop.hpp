#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>
#include <vector>

#include "runtime/records/descriptor.hpp"
#include "runtime/threads/timers.hpp"

namespace cellflow::detail {

// Lets one thread wait for any number of descriptors and alarms, and calls a handler for each event.
//
// Threads: any number may call post(). Everything else, Watch and Alarm included, belongs to the thread that calls
//          run_once().
class EventLoop {
 public:
  using Handler = std::function<void()>;

  // Calls its handler whenever a descriptor is ready, for as long as it lives. The descriptor must outlive it.
  class Watch {
   public:
    enum class Event : std::uint8_t { readable, writable, either };

    Watch(EventLoop& loop, int descriptor, Event event, Handler handler);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

   private:
    EventLoop& loop_;
    const int descriptor_;
    const std::uint64_t id_;
  };

  // Calls its handler once, after a delay, unless it is destroyed first.
  class Alarm {
   public:
    Alarm(EventLoop& loop, std::chrono::nanoseconds delay, Handler handler);
    Alarm(const Alarm&) = delete;
    Alarm& operator=(const Alarm&) = delete;
    ~Alarm() { loop_.alarms_.erase(key_); }

   private:
    EventLoop& loop_;
    const std::pair<Instant, std::uint64_t> key_;
  };

  EventLoop();

  // Has the loop's thread call `handler`. Handlers are called in the order in which they were posted.
  void post(Handler handler);

  // Keeps an object alive until the handler that is running has returned, so that an object can let go of itself.
  void dispose_of(std::shared_ptr<void> object) { disposed_.push_back(std::move(object)); }

  // Waits for events, and handles them. It lets through what a handler throws, and may be called again afterwards.
  void run_once();

 private:
  std::uint64_t new_id() noexcept { return ++last_id_; }
  int milliseconds_to_wait() const noexcept;
  void call(const Handler& handler);
  void call_posted();
  void call_due_alarms();

  Descriptor epoll_;
  Descriptor wake_event_;
  std::uint64_t last_id_ = 0;  // the id 0 stands for wake_event_
  std::unordered_map<std::uint64_t, Handler> watches_;
  std::map<std::pair<Instant, std::uint64_t>, Handler> alarms_;
  std::vector<std::shared_ptr<void>> disposed_;

  std::mutex mutex_;
  std::vector<Handler> posted_;  // guarded by mutex_
};

}  // namespace cellflow::detail
