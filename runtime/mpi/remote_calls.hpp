// What ranks tell each other about calls. Only rank 0 has the database, and the summary.
#pragma once

#include <chrono>
#include <deque>
#include <future>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/calls/call_services.hpp"
#include "runtime/calls/saved_calls.hpp"
#include "runtime/mpi/transport.hpp"

namespace cellflow::detail {

// The arguments of one function of SavedCalls.
struct CallMessage {
  static CallMessage decode(std::string_view bytes);
  std::string encode() const;

  // The coordinator calls these two. find_in() returns an empty string if there is no answer.
  void save_in(SavedCalls& calls) const;
  std::string find_in(SavedCalls& calls) const;

  bool is_cached = false;  // if it is, the key has only its request
  std::string source{};
  CallKey key{};
  std::chrono::nanoseconds oldest{0};
  std::string answer{};
};

// Saves and finds calls by sending messages to the coordinator. That replies to `find_call` messages in the order in
// which they were sent.
//
// Threads: any number.
class RemoteCalls final : public SavedCalls {
 public:
  explicit RemoteCalls(Transport& transport) noexcept : transport_(transport) {}

  std::optional<std::string> find(const std::string& source, const CallKey& key) override;
  void add(const std::string& source, const CallKey& key, std::string_view answer) override;
  std::optional<std::string> find_cached(const RecordKey& request, std::chrono::nanoseconds oldest) override;
  void add_cached(const std::string& source, const RecordKey& request, std::string_view answer) override;

  // Says whether an earlier run may have saved anything for find().
  void expect_saved(bool any);

  void take_found_call(std::string bytes);

  // Makes every search throw, including those that are waiting for a reply.
  void close() noexcept;

 private:
  std::optional<std::string> ask(const CallMessage& message);

  Transport& transport_;
  std::mutex mutex_;
  std::deque<std::promise<std::string>> pending_finds_;
  bool any_saved_ = false;
  bool closed_ = false;
};

// Sends the coordinator what the ledger has counted, and empties the ledger. add_counts() takes that message.
void send_counts(CallLedger& ledger, Transport& transport);
void add_counts(CallLedger& ledger, std::string_view bytes);

// A server's Retry-After holds for every rank.
std::string encode_pause(const std::string& limiter, std::chrono::seconds time);
void begin_pause(const CallServices& calls, std::string_view bytes);

}  // namespace cellflow::detail
