#include "runtime/workflow/effect.hpp"

#include <optional>
#include <utility>

#include "runtime/calls/pending_call.hpp"
#include "runtime/workflow/expression_functions.hpp"

namespace cellflow::detail {
namespace {

// One execution of a node that has an effect. The Effect must outlive it.
class EffectCall {
 public:
  EffectCall(const Effect& effect, cel::Scope& scope) : effect_(&effect), request_(effect.request(scope)) {
    if (!effect.saved_calls) return;
    const Value& record = scope.arguments[effect.record_argument].in(scope.levels);
    saved_as_ = SavedCalls::identify(record, *scope.context, request_, effect.source);
    saved_answer_ = effect.saved_calls->recall(*saved_as_, *scope.context);
  }

  const Value& request() const noexcept { return request_; }
  const std::optional<Value>& saved_answer() const noexcept { return saved_answer_; }

  // Saves the answer if it is new, and returns the node's value.
  Value finish(Value answer, NodeContext& context) const {
    if (saved_as_ && !saved_answer_) effect_->saved_calls->save(*saved_as_, context, answer);
    return effect_->takes_tags ? take_tags(std::move(answer), context, &request_) : answer;
  }

 private:
  const Effect* effect_;
  Value request_;
  std::optional<SavedCalls::Call> saved_as_;
  std::optional<Value> saved_answer_;
};

class AsyncEffect final : public Function {
 public:
  AsyncEffect(Effect effect, Effect::Start start) noexcept : effect_(std::move(effect)), start_(std::move(start)) {}

  // The PendingCall keeps the plan alive, and with it this function.
  void call(const Operand* arguments, Levels levels, Slot* /*outputs*/, NodeContext& context) const override {
    cel::Scope scope(arguments, levels, &context);
    const EffectCall call(effect_, scope);
    auto pending = std::make_shared<PendingCall>(
        context, [call](Value answer, NodeContext& own) { return call.finish(std::move(answer), own); });
    if (const std::optional<Value>& saved = call.saved_answer()) {
      pending->answer(*saved);
    } else {
      start_(call.request(), std::move(pending));
    }
  }

 private:
  const Effect effect_;
  const Effect::Start start_;
};

}  // namespace

std::unique_ptr<const Function> function_of_effect(Effect effect, Effect::Perform perform) {
  return function_of([effect = std::move(effect), perform = std::move(perform)](cel::Scope& scope) {
    const EffectCall call(effect, scope);
    const std::optional<Value>& saved = call.saved_answer();
    return call.finish(saved ? *saved : perform(call.request(), *scope.context), *scope.context);
  });
}

std::unique_ptr<const Function> async_function_of_effect(Effect effect, Effect::Start start) {
  return std::make_unique<AsyncEffect>(std::move(effect), std::move(start));
}

}  // namespace cellflow::detail
