#pragma once

#include <cellflow/node_context.hpp>
#include <cellflow/value.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/records/record.hpp"

namespace cellflow::detail {

// Remembers what exec, worker and call nodes gave, so that a resumed batch does not repeat them. A call is known by
// its record's key, its node, its context within the record, and its request. A subclass says where answers are kept.
//
// Threads: any number.
class SavedCalls {
 public:
  SavedCalls() = default;
  SavedCalls(const SavedCalls&) = delete;
  SavedCalls& operator=(const SavedCalls&) = delete;
  virtual ~SavedCalls() = default;

  struct Call {
    RecordKey key;
    std::optional<RecordKey> old_key;  // see InputRecord::old_key
    std::string source;                // the worker node that answers it, or else empty
  };

  // `record` holds an InputRecord.
  static Call identify(const Value& record, const NodeContext& context, const Value& request, std::string source);

  // Returns what the call gave in an earlier run. It saves that again, so that it is known to be still in use.
  std::optional<Value> recall(const Call& call, const NodeContext& context);
  void save(const Call& call, const NodeContext& context, const Value& answer);

  // Looks for the answer that an earlier run saved under this key.
  virtual std::optional<std::string> find(const RecordKey& key) = 0;
  virtual void add(const std::string& source, const RecordKey& key, std::string_view answer) = 0;
};

}  // namespace cellflow::detail
