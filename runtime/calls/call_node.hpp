// What the five kinds of call node have in common. Each kind says only how its request is made and sent.
#pragma once

#include <array>
#include <atomic>
#include <cellflow/detail/function.hpp>
#include <cellflow/value.hpp>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "runtime/calls/call_ledger.hpp"
#include "runtime/calls/saved_calls.hpp"
#include "runtime/calls/secrets.hpp"
#include "runtime/expression/term.hpp"

namespace cellflow::detail {

class CallsInFlight;
class PendingCall;

// The values that only some expressions of a call node can name. Such an expression finds them in cel::Scope::extras.
struct CallLocals {
  enum Position : std::uint8_t { response, status, response_headers, items };

  static constexpr std::array names{"response", "status", "response_headers", "items"};

  std::array<Value, names.size()> values;
};

// The expressions of a node's `usage`. Any of them may be null.
struct UsageTerms {
  cel::TermPointer model{};
  cel::TermPointer prompt_tokens{};
  cel::TermPointer completion_tokens{};
  cel::TermPointer cost{};
};

struct CallNode {
  // Makes one Value of all that a record asks for.
  std::function<Value(cel::Scope& scope)> request{};

  // Whatever decides the answer besides the request, such as the command of a worker.
  std::string identity{};

  // Whether the requests of several records go out as a list, and a list of as many answers comes back.
  bool gathers = false;

  // Only an http node has these two. It is sent a *reply*, which is a list of the first three CallLocals. If the node
  // gathers, `yield` turns the reply into the list of answers. Otherwise the reply is the answer that is saved, and
  // `yield` turns it into the node's value. accepts() says whether a saved reply would be a success today.
  cel::TermPointer yield{};
  std::function<bool(const Value& reply)> accepts{};

  bool takes_tags = false;  // whether the `$tags` key of an answer moves to the run's tags
  std::optional<UsageTerms> usage{};

  // These two are set if the node has `cache`.
  std::shared_ptr<CallsInFlight> in_flight{};
  std::chrono::nanoseconds oldest_cached = SavedCalls::any_age;

  std::shared_ptr<SavedCalls> saved_calls{};     // null unless calls are saved
  std::optional<std::size_t> record_argument{};  // holds the InputRecord; without it, only the cache is used
  std::uint64_t path_digest = 0;                 // see CallKey::node
  std::string source{};                          // see SavedCalls

  std::shared_ptr<const Secrets> secrets{};
  std::shared_ptr<CallAccount> account{};  // null if nobody reads the counts
  std::function<void(const std::string& text)> note{};
  std::unique_ptr<std::atomic_flag> has_noted_usage = std::make_unique<std::atomic_flag>();
};

// Returns the answer to a request. It is for a node that neither gathers, caches nor waits.
using PerformCall = std::function<Value(const Value& request, NodeContext& context)>;
std::unique_ptr<const Function> function_of_call(CallNode node, PerformCall perform);

// Sends a request, or a list of them, and ends the call later. The node must be made asynchronous.
using StartCall = std::function<void(const Value& request, const std::shared_ptr<PendingCall>& call)>;
std::unique_ptr<const Function> async_function_of_call(CallNode node, StartCall start);

// The nodes that are given the same one make equal requests only once while they are in flight.
std::shared_ptr<CallsInFlight> make_calls_in_flight();

}  // namespace cellflow::detail
