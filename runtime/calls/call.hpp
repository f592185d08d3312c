#pragma once

#include <cellflow/value.hpp>
#include <optional>
#include <string>

#include "runtime/calls/call_node.hpp"

namespace cellflow::detail {

// One record's call: its request, and the way from an answer to the node's value. It finds and saves the answer, and
// leaves the sending to others. All that its constructor is given must outlive it.
//
// Threads: one at a time.
class Call {
 public:
  // Evaluates the request.
  Call(const CallNode& node, const Operand* arguments, Levels levels, NodeContext& context);

  const CallNode& node() const noexcept { return *node_; }
  const Value& request() const noexcept { return request_; }

  // Is set only if the node caches, or calls are saved.
  const RecordKey& request_key() const noexcept { return request_key_; }

  // Each returns the node's value, if an answer has been kept. The second looks only in the cache.
  std::optional<Value> recall() const;
  std::optional<Value> recall_from_cache() const;

  // Counts the usage of an answer that has just come, saves the answer, and returns the node's value.
  Value take_new(const Value& answer, bool saves = true) const;

  void count_failure() const noexcept {
    if (node_->account) node_->account->count_failed();
  }

  // Returns the node's value for an answer that an equal request has been given.
  Value take_shared(const Value& answer) const;

  // Returns the answers in what came back for a list of requests, the first of which is this call's. Throws Error.
  Value split(const Value& requests, const Value& reply) const;

 private:
  cel::Scope scope_with(const CallLocals& locals) const noexcept;
  CallLocals locals_of(const Value& answer) const;
  bool keeps_replies() const noexcept { return node_->yield && !node_->gathers; }
  CallKey make_key() const;
  Value value_of(const Value& answer) const;
  Value yield_of(const CallLocals& locals) const;
  std::optional<Value> value_of_saved(const std::string& bytes) const;
  void save(const Value& answer) const;
  void report_usage(const CallLocals& locals) const;
  void note_cache_hit() const;

  const CallNode* node_;
  const Operand* arguments_;
  Levels levels_;
  NodeContext* context_;
  Value request_;
  RecordKey request_key_;

  // Is set if the answer is saved for the record. A late answer can outlive the record, so it is made at the start.
  CallKey key_;
};

}  // namespace cellflow::detail
