#include "runtime/calls/call.hpp"

#include <cellflow/error.hpp>
#include <cmath>
#include <utility>

#include "runtime/expression/operators.hpp"
#include "state/encoding/binary.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

// A reply has been paid for even if its `yield` fails, and the mistake may be in the `yield`. So it is saved, with one
// more item that marks it as doubtful. If the `yield` fails for it again, the server is asked again.
constexpr std::size_t parts_of_reply = 3;

Value as_doubtful(const Value& reply) {
  List parts = reply.as_list();
  parts.emplace_back(true);
  return parts;
}

bool is_doubtful(const Value& reply) { return reply.as_list().size() > parts_of_reply; }

std::int64_t token_count(const Value& value) {
  constexpr double most = 1e15;
  const double count = cel::is_number(value) ? cel::to_double(value, {}) : -1;
  if (std::isnan(count) || count < 0 || count > most)
    throw Error("expected a number of tokens, not " + cel::describe(value));
  return std::llround(count);
}

double cost_of(const Value& value) {
  if (!cel::is_number(value) || !std::isfinite(cel::to_double(value, {})))
    throw Error("expected a cost, not " + cel::describe(value));
  return cel::to_double(value, {});
}

}  // namespace

Call::Call(const CallNode& node, const Operand* arguments, Levels levels, NodeContext& context)
    : node_(&node), arguments_(arguments), levels_(levels), context_(&context) {
  cel::Scope scope(arguments, levels, &context);
  request_ = node.request(scope);
  if (node.in_flight || node.saved_calls) request_key_ = CallKey::key_of_request(node.identity, request_);
  if (node.record_argument && !node.in_flight) key_ = make_key();
}

cel::Scope Call::scope_with(const CallLocals& locals) const noexcept {
  cel::Scope scope(arguments_, levels_, context_);
  scope.extras = locals.values.data();
  return scope;
}

CallLocals Call::locals_of(const Value& answer) const {
  if (!node_->yield) return {{answer}};
  return {{answer.at(CallLocals::response), answer.at(CallLocals::status), answer.at(CallLocals::response_headers)}};
}

CallKey Call::make_key() const {
  const Value& record = arguments_[node_->record_argument.value_or(0)].in(levels_);
  return CallKey::of(read<InputRecord>(record), *context_, node_->path_digest, request_key_, request_);
}

Value Call::value_of(const Value& answer) const {
  if (!keeps_replies()) return node_->takes_tags ? take_tags(answer, *context_, &request_) : answer;
  return yield_of(locals_of(answer));
}

Value Call::yield_of(const CallLocals& locals) const {
  cel::Scope scope = scope_with(locals);
  try {
    return node_->yield->value(scope);
  } catch (const Error& error) {
    constexpr std::size_t longest = 300;
    const std::string response = node_->secrets->hidden_in_message(locals.values[CallLocals::response].to_json());
    throw Error(node_->secrets->hidden_in_message(error.what()) + "; the response was " +
                std::string(utf8_prefix(response, longest)) + (response.size() > longest ? "..." : ""));
  }
}

std::optional<Value> Call::value_of_saved(const std::string& bytes) const {
  const Value answer = from_bytes(bytes);
  if (keeps_replies() && !node_->accepts(answer)) return std::nullopt;
  try {
    return value_of(answer);
  } catch (const Error&) {
    if (keeps_replies() && is_doubtful(answer)) return std::nullopt;
    throw;
  }
}

void Call::note_cache_hit() const {
  if (node_->account) node_->account->count_cached();
  context_->set_metadata("cached", true);  // The statistics count these.
}

std::optional<Value> Call::recall_from_cache() const {
  if (!node_->saved_calls || !node_->in_flight) return std::nullopt;
  const std::optional<std::string> cached = node_->saved_calls->find_cached(request_key_, node_->oldest_cached);
  std::optional<Value> value = cached ? value_of_saved(*cached) : std::nullopt;
  if (value) note_cache_hit();
  return value;
}

// A retry exists to make the call again, so only the first attempt uses what was saved for the record. That has no age,
// so it is of no use to a cache that has a ttl.
std::optional<Value> Call::recall() const {
  if (std::optional<Value> cached = recall_from_cache()) return cached;
  if (!node_->record_argument || context_->attempt() != 1 || node_->oldest_cached != SavedCalls::any_age)
    return std::nullopt;
  const std::optional<std::string> saved =
      node_->saved_calls->find(node_->source, node_->in_flight ? make_key() : key_);
  std::optional<Value> value = saved ? value_of_saved(*saved) : std::nullopt;
  if (!value) return std::nullopt;
  if (node_->in_flight) node_->saved_calls->add_cached(node_->source, request_key_, *saved);
  if (node_->account) node_->account->count_resumed();
  return value;
}

void Call::save(const Value& answer) const {
  if (!node_->saved_calls) return;
  if (node_->in_flight) {
    node_->saved_calls->add_cached(node_->source, request_key_, to_bytes(answer));
  } else if (node_->record_argument) {
    node_->saved_calls->add(node_->source, key_, to_bytes(answer));
  }
}

// The answer has been paid for, so a mistake in `usage` does not fail it.
void Call::report_usage(const CallLocals& locals) const {
  if (!node_->usage) return;
  Usage usage;
  cel::Scope scope = scope_with(locals);
  const auto take = [&](const cel::TermPointer& term, auto& field, const auto& convert) {
    try {
      const Value value = term ? term->value(scope) : Value();
      if (!value.is_null()) field = convert(value);
    } catch (const Error& error) {
      // Relaxed: the flag publishes nothing.
      if (!node_->has_noted_usage->test_and_set(std::memory_order_relaxed))
        node_->note(node_->secrets->hidden_in_message("some usage of the node " + in_quotes(context_->node()) +
                                                      " is not counted: " + error.what()));
    }
  };
  take(node_->usage->model, usage.model, [](const Value& model) { return model.as<std::string>(); });
  take(node_->usage->prompt_tokens, usage.prompt_tokens, token_count);
  take(node_->usage->completion_tokens, usage.completion_tokens, token_count);
  take(node_->usage->cost, usage.cost, cost_of);
  context_->report_usage(usage);
  if (node_->account) node_->account->count_usage(usage);
}

Value Call::take_new(const Value& answer, bool saves) const {
  const bool was_split_from_reply = node_->yield && node_->gathers;
  if (node_->usage && !was_split_from_reply) report_usage(locals_of(answer));
  Value value;
  try {
    value = value_of(answer);
  } catch (const Error&) {
    count_failure();
    if (keeps_replies()) save(as_doubtful(answer));
    throw;
  }
  if (saves) save(answer);
  return value;
}

Value Call::take_shared(const Value& answer) const {
  note_cache_hit();
  return value_of(answer);
}

Value Call::split(const Value& requests, const Value& reply) const {
  Value answers = reply;
  if (node_->yield) {
    CallLocals locals = locals_of(reply);
    locals.values[CallLocals::items] = requests;
    report_usage(locals);
    answers = yield_of(locals);
  }
  const std::size_t count = requests.as_list().size();
  const bool is_list = answers.kind() == Value::Kind::list;
  if (is_list && answers.as_list().size() == count) return answers;
  throw Error(node_->secrets->hidden_in_message(
      "a batch of " + std::to_string(count) + " needs a list of as many answers, and " +
      (node_->yield ? "yield gave " : "got ") +
      (is_list ? "a list of " + std::to_string(answers.as_list().size()) : cel::describe(answers))));
}

}  // namespace cellflow::detail
