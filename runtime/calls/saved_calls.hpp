#pragma once

#include <cellflow/node_context.hpp>
#include <cellflow/value.hpp>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/records/record.hpp"

namespace cellflow::detail {

// What a call is known by. The hashes are stored in databases, and docs/database.md specifies them.
struct CallKey {
  // Hashes a request, together with the node's `identity`: whatever else decides the answer.
  static RecordKey key_of_request(std::string_view identity, const Value& request);

  // `request_key` is the hash of `request`.
  static CallKey of(const InputRecord& record, const NodeContext& context, std::uint64_t node,
                    const RecordKey& request_key, const Value& request);

  RecordKey request{};
  RecordKey record{};
  std::uint64_t node = 0;          // the digest of the node's name in the CallLedger
  std::uint64_t position = 0;      // the record's place in the input
  RecordKey exact{};               // covers the record, the node, its context within the record, and the request
  std::optional<RecordKey> old{};  // what the first release had in place of `exact`; see InputRecord::old_key
};

// Keeps the answers of calls. A subclass says where. An answer is an encoded Value.
//
// `source` names the worker node that gave an answer, so that its answers can be discarded together. It is empty for
// any other node.
//
// Threads: any number.
class SavedCalls {
 public:
  static constexpr std::chrono::nanoseconds any_age = std::chrono::nanoseconds::max();

  SavedCalls() = default;
  SavedCalls(const SavedCalls&) = delete;
  SavedCalls& operator=(const SavedCalls&) = delete;
  virtual ~SavedCalls() = default;

  // These two keep an answer for one call of one record, so that a resumed batch does not repeat the call. find() gives
  // only what an earlier run has saved.
  virtual std::optional<std::string> find(const std::string& source, const CallKey& key) = 0;
  virtual void add(const std::string& source, const CallKey& key, std::string_view answer) = 0;

  // These two keep an answer for everything that makes the same request, in this run or any other.
  virtual std::optional<std::string> find_cached(const RecordKey& request, std::chrono::nanoseconds oldest) = 0;
  virtual void add_cached(const std::string& source, const RecordKey& request, std::string_view answer) = 0;
};

}  // namespace cellflow::detail
