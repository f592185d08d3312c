#include "runtime/mpi/remote_calls.hpp"

#include <cellflow/error.hpp>
#include <cstdint>
#include <utility>

#include "runtime/records/record_key.hpp"
#include "runtime/requests/rate_limiter.hpp"
#include "state/encoding/binary.hpp"

namespace cellflow::detail {

std::string CallMessage::encode() const {
  std::string bytes = to_bytes(List{is_cached, source, key.position, key.old.has_value(), oldest.count(), key.node});
  for (const RecordKey& part : {key.request, key.record, key.exact, key.old.value_or(RecordKey())})
    bytes += part.bytes();
  return bytes + answer;
}

CallMessage CallMessage::decode(std::string_view bytes) {
  ByteReader reader(bytes);
  const Value values = reader.value();
  CallMessage message{.is_cached = values.at(0).as<bool>(),
                      .source = values.at(1).as<std::string>(),
                      .key = {.request = take_key(reader),
                              .record = take_key(reader),
                              .node = values.at(5).as<std::uint64_t>(),
                              .position = values.at(2).as<std::uint64_t>(),
                              .exact = take_key(reader),
                              .old = take_key(reader)},
                      .oldest = std::chrono::nanoseconds(values.at(4).as<std::int64_t>()),
                      .answer = std::string(reader.rest())};
  if (!values.at(3).as<bool>()) message.key.old.reset();
  return message;
}

void CallMessage::save_in(SavedCalls& calls) const {
  if (is_cached) {
    calls.add_cached(source, key.request, answer);
  } else {
    calls.add(source, key, answer);
  }
}

std::string CallMessage::find_in(SavedCalls& calls) const {
  return (is_cached ? calls.find_cached(key.request, oldest) : calls.find(source, key)).value_or("");
}

std::optional<std::string> RemoteCalls::ask(const CallMessage& message) {
  std::unique_lock lock(mutex_);
  if (closed_) throw Error("the job is stopping");
  if (!message.is_cached && !any_saved_) return std::nullopt;
  std::future<std::string> answer = pending_finds_.emplace_back().get_future();
  transport_.send({0, Message::Kind::find_call, message.encode()});
  lock.unlock();
  std::string bytes = answer.get();
  return bytes.empty() ? std::nullopt : std::optional(std::move(bytes));
}

std::optional<std::string> RemoteCalls::find(const std::string& source, const CallKey& key) {
  return ask({.source = source, .key = key});
}

std::optional<std::string> RemoteCalls::find_cached(const RecordKey& request, std::chrono::nanoseconds oldest) {
  return ask({.is_cached = true, .key = {.request = request}, .oldest = oldest});
}

void RemoteCalls::add(const std::string& source, const CallKey& key, std::string_view answer) {
  const CallMessage message{.source = source, .key = key, .answer = std::string(answer)};
  transport_.send({0, Message::Kind::save_call, message.encode()});
}

void RemoteCalls::add_cached(const std::string& source, const RecordKey& request, std::string_view answer) {
  const CallMessage message{
      .is_cached = true, .source = source, .key = {.request = request}, .answer = std::string(answer)};
  transport_.send({0, Message::Kind::save_call, message.encode()});
}

void RemoteCalls::expect_saved(bool any) {
  const std::lock_guard lock(mutex_);
  any_saved_ = any;
}

void RemoteCalls::take_found_call(std::string bytes) {
  const std::lock_guard lock(mutex_);
  pending_finds_.at(0).set_value(std::move(bytes));
  pending_finds_.pop_front();
}

void RemoteCalls::close() noexcept {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  pending_finds_.clear();
}

void send_counts(CallLedger& ledger, Transport& transport) {
  if (ledger.empty()) return;
  Map nodes;
  for (auto& [node, account] : ledger) {
    const CallCounts counts = account.take();
    const Usage& usage = counts.usage;
    nodes.set(node, List{counts.made, counts.requests, counts.resumed, counts.cached, usage.model,
                         Value::of(usage.prompt_tokens), Value::of(usage.completion_tokens), Value::of(usage.cost),
                         counts.failed});
  }
  transport.send({0, Message::Kind::calls, to_bytes(std::move(nodes))});
}

void add_counts(CallLedger& ledger, std::string_view bytes) {
  const Value nodes = from_bytes(bytes);
  for (const auto& [node, counts] : nodes.as_map()) {
    ledger.at(node).add({.made = counts.at(0).as<std::uint64_t>(),
                         .requests = counts.at(1).as<std::uint64_t>(),
                         .failed = counts.at(8).as<std::uint64_t>(),
                         .resumed = counts.at(2).as<std::uint64_t>(),
                         .cached = counts.at(3).as<std::uint64_t>(),
                         .usage = {.model = counts.at(4).as<std::string>(),
                                   .prompt_tokens = counts.at(5).as<std::optional<std::int64_t>>(),
                                   .completion_tokens = counts.at(6).as<std::optional<std::int64_t>>(),
                                   .cost = counts.at(7).as<std::optional<double>>()}});
  }
}

std::string encode_pause(const std::string& limiter, std::chrono::seconds time) {
  return to_bytes(List{limiter, time.count()});
}

// A rank whose copy of the file names its limits otherwise goes on until the server asks it too.
void begin_pause(const CallServices& calls, std::string_view bytes) {
  const Value pause = from_bytes(bytes);
  const auto limiter = calls.limiters.find(pause.at(0).as<std::string>());
  if (limiter == calls.limiters.end()) return;
  limiter->second->pause_until(std::chrono::steady_clock::now() + std::chrono::seconds(pause.at(1).as<std::int64_t>()));
}

}  // namespace cellflow::detail
