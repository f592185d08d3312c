#pragma once

#include <cellflow/caller_data.hpp>
#include <cellflow/failure.hpp>
#include <cellflow/state.hpp>
#include <cstdint>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

namespace cellflow {

class NodeContext;
struct RuleFiring;

namespace detail {
class Attempt;
class BlockRun;
class CompletionBase;
class Slot;
struct SpanNotes;

// Takes the value of an argument out of its slot, for a function that was given Ref::take().
Value take_argument(Slot& slot, NodeContext& context);

// Moves a map's `$tags` key into the run's tags, unless it came in with one of the node's inputs, or with one of the
// values of the map `given`.
Value take_tags(Value output, NodeContext& context, const Value* given = nullptr);

// Puts the rules that an update of memory has fired into its span, its checkpoint and its session's version.
void note_firings(NodeContext& context, const std::vector<RuleFiring>& firings);
}  // namespace detail

// What a node can know and report about one execution. A node that wants it takes a `NodeContext&` first.
// It is valid until the node returns, and belongs to the node's thread.
class NodeContext {
 public:
  NodeContext(const NodeContext&) = delete;
  NodeContext& operator=(const NodeContext&) = delete;

  const std::string& node() const noexcept;  // the dotted path
  Context context() const;

  const std::string& request_id() const { return state().request_id(); }
  const std::string& session_id() const { return state().session_id(); }
  const std::string& user_id() const { return state().user_id(); }

  // "request id/node/context". It is the same whenever this execution is repeated, so a service can tell a repeat.
  // A digest of the node's inputs is added where a retry can give it other work: inside a node that is retried, and in
  // a durable run after a map_collect.
  std::string idempotency_key() const;

  // Returns the run's State so far. Values that a node depends on should come through edges.
  const State& state() const noexcept;

  // attempt() is the number of this execution's span, from 1. last_failure() says why the node's previous attempt
  // failed, and is null if there was none.
  std::uint32_t attempt() const noexcept;
  const Failure* last_failure() const noexcept;

  // Stop is requested by a cancel, a deadline, a timeout or a shutdown. A node that gives up then should throw.
  const std::stop_token& stop_token() const noexcept;

  // Returns the object in RunOptions::caller_data. Throws TypeError if there is none, or its type is not exactly T.
  template <class T>
  const T& caller_data() const {
    return given_data().get<T>();
  }

  // Passes a value, such as a model's next token, to RunOptions::on_event. Without a callback it does nothing. Neither
  // does it once the attempt has timed out, has been abandoned or has called its Completion.
  void emit_value(Value value);

  void add_tag(std::string_view tag);

  // These two go into the node's span. Several reports of usage add up, under the last model named.
  void report_usage(const Usage& usage);
  void set_metadata(std::string_view key, Value value);

 private:
  friend class detail::Attempt;
  friend class detail::BlockRun;
  friend class detail::CompletionBase;
  friend void detail::note_firings(NodeContext& context, const std::vector<RuleFiring>& firings);
  friend Value detail::take_argument(detail::Slot& slot, NodeContext& context);
  friend Value detail::take_tags(Value output, NodeContext& context, const Value* given);

  explicit NodeContext(const detail::BlockRun& block) noexcept : block_(&block) {}
  explicit NodeContext(detail::Attempt& attempt) noexcept : attempt_(&attempt) {}

  const CallerData& given_data() const noexcept;

  // Exactly one of these two is set.
  const detail::BlockRun* block_ = nullptr;
  detail::Attempt* attempt_ = nullptr;
  detail::SpanNotes* notes_ = nullptr;  // null unless spans or checkpoints are recorded
  std::uint32_t node_ = 0;
};

}  // namespace cellflow
