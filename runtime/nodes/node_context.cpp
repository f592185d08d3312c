#include <algorithm>
#include <cellflow/node_context.hpp>

#include "runtime/nodes/attempt.hpp"
#include "runtime/nodes/hand_over.hpp"
#include "runtime/requests/rate_limiter.hpp"
#include "state/memory/memory_data.hpp"

namespace cellflow {
namespace {

template <class Number>
void add_to(std::optional<Number>& sum, const std::optional<Number>& more) {
  if (more) sum = sum.value_or(0) + *more;
}

void count_tokens(const detail::PlanNode& node, const Usage& usage) {
  const detail::Route* route = node.policy ? node.policy->route.get() : nullptr;
  if (route == nullptr || !route->limiter) return;
  const auto count = [](const std::optional<std::int64_t>& tokens) {
    return static_cast<std::uint64_t>(std::max<std::int64_t>(tokens.value_or(0), 0));
  };
  route->limiter->add_tokens(count(usage.prompt_tokens) + count(usage.completion_tokens),
                             std::chrono::steady_clock::now());
}

const Value* tags_in(const Value& value) {
  return value.kind() == Value::Kind::map ? value.as_map().find(detail::tags_key) : nullptr;
}

}  // namespace

const std::string& NodeContext::node() const noexcept {
  if (attempt_ != nullptr) return attempt_->facts().plan->shape->nodes[attempt_->facts().node].path;
  return block_->run().plan.shape->nodes[node_].path;
}

Context NodeContext::context() const {
  return attempt_ != nullptr ? attempt_->facts().context : block_->view().context();
}

std::string NodeContext::idempotency_key() const {
  const std::optional<std::uint64_t> digest =
      attempt_ != nullptr ? attempt_->facts().inputs_digest
                          : key_digest(block_->run().plan, block_->run().recorder != nullptr, node_, block_->view());
  return request_id() + '/' + node() + '/' + context().to_string() + (digest ? '/' + std::to_string(*digest) : "");
}

const State& NodeContext::state() const noexcept {
  return attempt_ != nullptr ? *attempt_->facts().state : block_->run().state;
}

std::uint32_t NodeContext::attempt() const noexcept {
  return attempt_ != nullptr ? attempt_->facts().number : block_->view().attempt;
}

const Failure* NodeContext::last_failure() const noexcept {
  return attempt_ != nullptr ? attempt_->facts().last_failure.get_if<Failure>() : nullptr;
}

const std::stop_token& NodeContext::stop_token() const noexcept {
  return attempt_ != nullptr ? attempt_->token() : block_->view().stop->token();
}

const void* CallerData::checked(const std::type_info& wanted) const {
  if (type_ != nullptr && *type_ == wanted) return object_.get();
  throw TypeError("caller data of the type " + detail::type_name(wanted) + " is needed, but " +
                  (type_ != nullptr ? "this run's has the type " + detail::type_name(*type_)
                                    : "this run has none; set caller_data in its options, also on a resume"));
}

const CallerData& NodeContext::given_data() const noexcept {
  return attempt_ != nullptr ? attempt_->facts().caller_data : block_->run().caller_data;
}

void NodeContext::emit_value(Value value) {
  if (attempt_ != nullptr) {
    attempt_->emit_value(std::move(value));
  } else if (detail::EventOutput* const events = block_->run().events) {
    events->send([&] {
      return NodeEvent{.kind = NodeEvent::Kind::emitted,
                       .node = node(),
                       .context = context(),
                       .attempt = attempt(),
                       .value = std::move(value)};
    });
  }
}

// An attempt has slots of its own, from which no digest is made.
Value detail::take_argument(Slot& slot, NodeContext& context) {
  const BlockRun* const block = context.block_;
  if (block == nullptr) return hand_over(slot, /*keeps_digest=*/false);
  return hand_over_to(block->run(), block->run().plan.nodes[context.node_], slot);
}

// An attempt's tags wait in its notes, since the run may have abandoned it and ended.
void NodeContext::add_tag(std::string_view tag) {
  if (attempt_ != nullptr) {
    attempt_->change_notes([&](detail::SpanNotes& notes) { notes.tags.emplace_back(tag); });
    return;
  }
  block_->run().labels().add_tag(tag);
  if (notes_ != nullptr && block_->run().recorder != nullptr) notes_->tags.emplace_back(tag);
}

void NodeContext::report_usage(const Usage& usage) {
  const auto add = [&](detail::SpanNotes& notes) {
    notes.any = true;
    if (!usage.model.empty()) notes.usage.model = usage.model;
    add_to(notes.usage.prompt_tokens, usage.prompt_tokens);
    add_to(notes.usage.completion_tokens, usage.completion_tokens);
    add_to(notes.usage.cost, usage.cost);
  };
  if (attempt_ != nullptr) {
    count_tokens(attempt_->node(), usage);
    attempt_->change_notes(add);
  }
  if (notes_ != nullptr) add(*notes_);
}

void NodeContext::set_metadata(std::string_view key, Value value) {
  const auto set = [&](detail::SpanNotes& notes) { notes.set_metadata(key, std::move(value)); };
  if (attempt_ != nullptr) attempt_->change_notes(set);
  if (notes_ != nullptr) set(*notes_);
}

void detail::note_firings(NodeContext& context, const std::vector<RuleFiring>& firings) {
  if (firings.empty()) return;
  if (SessionFirings* session = context.block_->run().firings) session->add(firings);
  if (context.notes_ == nullptr) return;
  context.notes_->any = true;
  context.notes_->firings = firings_to_value(firings);
}

Value detail::take_tags(Value output, NodeContext& context, const Value* given) {
  const Value* tags = tags_in(output);
  if (tags == nullptr) return output;
  const auto has_them = [&](const Value& input) { return tags_in(input) != nullptr && *tags_in(input) == *tags; };
  if (given != nullptr && std::ranges::any_of(given->as_map(), has_them, &Map::Entry::second)) return output;
  if (context.attempt_ != nullptr) {
    if (std::ranges::any_of(context.attempt_->arguments(), has_them, &Slot::peek)) return output;
  } else {
    const auto value = [&](const Operand& argument) -> const Value& {
      return argument.in(context.block_->view().levels);
    };
    if (std::ranges::any_of(context.block_->run().plan.nodes[context.node_].arguments, has_them, value)) return output;
  }

  for (const std::string& tag : Labels::parse_tags(*tags)) context.add_tag(tag);
  Map finish_part;
  for (const auto& [key, value] : output.as_map()) {
    if (key != tags_key) finish_part.set(key, value);
  }
  return finish_part;
}

}  // namespace cellflow
