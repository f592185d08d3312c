// The Functions of the nodes that do something outside the workflow. They make no call whose answer is already saved.
#pragma once

#include <cellflow/detail/function.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "runtime/calls/saved_calls.hpp"
#include "runtime/expression/term.hpp"

namespace cellflow::detail {

class PendingCall;

struct Effect {
  // Makes one Value of all that the effect depends on.
  using Request = std::function<Value(cel::Scope& scope)>;

  // There are two ways to have the effect: one returns the answer, and the other ends the call later.
  using Perform = std::function<Value(const Value& request, NodeContext& context)>;
  using Start = std::function<void(const Value& request, std::shared_ptr<PendingCall> call)>;

  Request request;
  bool takes_tags;                          // whether the `$tags` key of an answer moves to the run's tags
  std::shared_ptr<SavedCalls> saved_calls;  // null unless calls are saved
  std::size_t record_argument;              // with saved calls, the argument that holds the InputRecord
  std::string source;                       // see SavedCalls::Call
};

std::unique_ptr<const Function> function_of_effect(Effect effect, Effect::Perform perform);

// The node must be made asynchronous.
std::unique_ptr<const Function> async_function_of_effect(Effect effect, Effect::Start start);

}  // namespace cellflow::detail
