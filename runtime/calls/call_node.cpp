#include "runtime/calls/call_node.hpp"

#include <atomic>
#include <cellflow/error.hpp>
#include <exception>
#include <list>
#include <map>
#include <mutex>
#include <utility>

#include "runtime/calls/call.hpp"
#include "runtime/calls/pending_call.hpp"
#include "runtime/calls/worker_answer.hpp"
#include "runtime/requests/request.hpp"

namespace cellflow::detail {

class CallRequest;

// The distinct requests of a cached node that are on their way. The first to make a request is its *leader*, and those
// that make it meanwhile are its *followers*.
//
// Threads:  any number.
// Progress: a mutex.
class CallsInFlight {
 public:
  using Followers = std::list<std::shared_ptr<CallRequest>>;

  // Returns true if the request becomes the leader. A leader must later call leave() or next_leader().
  bool join(const RecordKey& key, const std::shared_ptr<CallRequest>& request) {
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] = followers_.try_emplace(key.data);
    if (!is_new) entry->second.push_back(request);
    return is_new;
  }

  Followers leave(const RecordKey& key) noexcept {
    const std::lock_guard lock(mutex_);
    return std::move(followers_.extract(key.data).mapped());
  }

  // Leaves, and returns the follower that takes the leader's place, or null if there is none.
  std::shared_ptr<CallRequest> next_leader(const RecordKey& key) noexcept {
    const std::lock_guard lock(mutex_);
    const auto entry = followers_.find(key.data);
    if (entry->second.empty()) {
      followers_.erase(entry);
      return nullptr;
    }
    std::shared_ptr<CallRequest> next = std::move(entry->second.front());
    entry->second.pop_front();
    return next;
  }

 private:
  std::mutex mutex_;
  std::map<decltype(RecordKey::data), Followers> followers_;
};

// One attempt at an asynchronous call node. It keeps the plan alive, and with it the node.
//
// Followers share the answer, the failure or the timeout of their leader. If the leader is stopped instead, that is no
// reason for them to fail, and the next of them makes the request.
class CallRequest final : public Request {
 public:
  CallRequest(const CallNode& node, const StartCall& start, const Operand* arguments, Levels levels,
              NodeContext& context)
      : Request(context), start_(start), level_(levels[0]), call_(node, arguments, &level_, context) {}
  ~CallRequest() override { hand_over(); }

  static void begin(const std::shared_ptr<CallRequest>& request) {
    const Call& call = request->call_;
    std::optional<Value> value = call.recall();
    if (!value && call.node().in_flight) {
      if (!call.node().in_flight->join(call.request_key(), request)) return;
      request->become_leader();
      try {
        value = call.recall_from_cache();  // The last leader may have left just after the first look.
      } catch (...) {
        request->fail(std::current_exception());
        request->begin_followers();
        return;
      }
    }
    if (!value) {
      submit(request);
      return;
    }
    request->publish(std::move(*value));
    request->begin_followers();
  }

  // Each follower looks into the cache for itself.
  void begin_followers() noexcept {
    for (const auto& follower : take_followers()) {
      try {
        begin(follower);
      } catch (...) {
        follower->fail(std::current_exception());
      }
    }
  }

  void refuse(const std::exception_ptr& error) noexcept override {
    if (!stop_token().stop_requested()) {
      call_.count_failure();
      for (const auto& follower : take_followers()) follower->fail(error);
    }
    fail(error);
  }

  void expire() noexcept override {
    if (!stop_token().stop_requested()) call_.count_failure();
    for (const auto& follower : take_followers()) follower->time_out();
    time_out();
  }

 private:
  static CallRequest& of(const std::shared_ptr<Request>& request) noexcept {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-static-cast-downcast): a flight's requests are all of one class
    return static_cast<CallRequest&>(*request);
  }

  void send(const std::shared_ptr<Flight>& flight) override {
    const CallNode& node = call_.node();
    if (node.account) node.account->count_request(flight->requests().size());
    if (!node.gathers) {
      const auto deliver = [this](const Flight& /*flight*/, const Value& answer) { take_answer(answer); };
      start_(call_.request(), std::make_shared<PendingCall>(flight, *node.secrets, deliver));
      return;
    }
    List items;
    items.reserve(flight->requests().size());
    for (const std::shared_ptr<Request>& request : flight->requests()) items.push_back(of(request).call_.request());
    const Value requests = std::move(items);
    const auto deliver = [this, requests](const Flight& sent, const Value& reply) {
      const Value answers = call_.split(requests, reply);
      for (std::size_t i = 0; i < sent.requests().size(); ++i) of(sent.requests()[i]).take_item(answers.at(i));
    };
    start_(requests, std::make_shared<PendingCall>(flight, *node.secrets, deliver));
  }

  void take_item(const Value& answer) {
    if (const std::optional<std::string> error = error_in_answer(answer)) {
      const auto exception = std::make_exception_ptr(Error(call_.node().secrets->hidden_in_message(*error)));
      refuse(exception);
    } else {
      take_answer(answer);
    }
  }

  // The answer is saved before the followers are taken, so that a later request finds either a leader or the answer.
  void take_answer(const Value& answer) noexcept {
    end_with([&] { return call_.take_new(answer); });
    for (const auto& follower : take_followers()) {
      follower->end_with([&] { return follower->call_.take_shared(answer); });
    }
  }

  template <class MakeValue>
  void end_with(const MakeValue& make_value) const noexcept {
    try {
      publish(make_value());
    } catch (...) {
      fail(std::current_exception());
    }
  }

  // Relaxed, in both: the flag only decides which thread takes the followers, and their mutex orders the rest. Two
  // threads compete if a function returns just as its timeout comes.
  void become_leader() noexcept { is_leader_.store(true, std::memory_order_relaxed); }
  bool resign() noexcept { return is_leader_.exchange(false, std::memory_order_relaxed); }  // Relaxed: see above.

  CallsInFlight::Followers take_followers() noexcept {
    return resign() ? call_.node().in_flight->leave(call_.request_key()) : CallsInFlight::Followers();
  }

  // This can run inside a stop request, so it must not wait for anything. Followers that need no request are passed
  // over here, one after another, so that any number of them takes no stack.
  void hand_over() noexcept {
    if (!resign()) return;
    while (const std::shared_ptr<CallRequest> next = call_.node().in_flight->next_leader(call_.request_key())) {
      if (next->stop_token().stop_requested()) continue;
      if (next->is_unwanted()) {
        next->abandon();
        continue;
      }
      next->become_leader();
      submit(next);
      return;
    }
  }

  const StartCall& start_;
  Slot* const level_;  // an attempt has copies of its node's arguments, in one frame of its own
  const Call call_;
  std::atomic<bool> is_leader_{false};
};

namespace {

class PlainCall final : public Function {
 public:
  PlainCall(CallNode node, PerformCall perform) noexcept : node_(std::move(node)), perform_(std::move(perform)) {}

  // After a stop request the function may have left its answer incomplete, so that is not saved.
  void call(const Operand* arguments, Levels levels, Slot* outputs, NodeContext& context) const override {
    const Call call(node_, arguments, levels, context);
    std::optional<Value> value = call.recall();
    if (!value) {
      if (node_.account) node_.account->count_request(1);
      Value answer;
      try {
        answer = perform_(call.request(), context);
      } catch (...) {
        call.count_failure();
        throw;
      }
      value = call.take_new(answer, /*saves=*/node_.saved_calls && !context.stop_token().stop_requested());
    }
    outputs->publish(std::move(*value));
  }

 private:
  const CallNode node_;
  const PerformCall perform_;
};

class AsyncCall final : public Function {
 public:
  AsyncCall(CallNode node, StartCall start) noexcept : node_(std::move(node)), start_(std::move(start)) {}

  void call(const Operand* arguments, Levels levels, Slot* /*outputs*/, NodeContext& context) const override {
    CallRequest::begin(std::make_shared<CallRequest>(node_, start_, arguments, levels, context));
  }

 private:
  const CallNode node_;
  const StartCall start_;
};

}  // namespace

std::unique_ptr<const Function> function_of_call(CallNode node, PerformCall perform) {
  return std::make_unique<PlainCall>(std::move(node), std::move(perform));
}

std::unique_ptr<const Function> async_function_of_call(CallNode node, StartCall start) {
  return std::make_unique<AsyncCall>(std::move(node), std::move(start));
}

std::shared_ptr<CallsInFlight> make_calls_in_flight() { return std::make_shared<CallsInFlight>(); }

}  // namespace cellflow::detail
