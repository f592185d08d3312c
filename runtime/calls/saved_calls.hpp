#pragma once

#include <cellflow/node_context.hpp>
#include <cellflow/value.hpp>
#include <functional>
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

  // Returns what this node gave for this record and request in an earlier run. If there is no such answer, it calls
  // `perform`, and saves and returns the result. `record` holds an InputRecord.
  Value once(const Value& record, NodeContext& context, const Value& request, const std::function<Value()>& perform);

  // Looks for the answer that an earlier run saved under this key.
  virtual std::optional<std::string> find(const RecordKey& key) = 0;
  virtual void add(const RecordKey& key, std::string_view result) = 0;
};

}  // namespace cellflow::detail
