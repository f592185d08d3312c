#include <algorithm>
#include <cellflow/node_context.hpp>

#include "durable/journal.hpp"
#include "scheduler/node_span.hpp"

namespace cellflow {
namespace {

template <class Number>
void add_to(std::optional<Number>& sum, const std::optional<Number>& more) {
  if (more) sum = sum.value_or(0) + *more;
}

const Value* tags_in(const Value& value) {
  return value.kind() == Value::Kind::map ? value.as_map().find(detail::tags_key) : nullptr;
}

}  // namespace

const std::string& NodeContext::node() const noexcept { return block_->run().plan().shape->nodes[node_].path; }

Context NodeContext::context() const { return detail::to_context(block_->place().path); }

std::string NodeContext::idempotency_key() const {
  const detail::Run& run = block_->run();
  std::string key = request_id() + '/' + node() + '/' + context().to_string();
  if (run.recorder() != nullptr && node_ >= run.plan().first_after_collect) {
    key += '/' + std::to_string(run.recorder()->inputs_digest(run.plan().nodes[node_], block_->place()));
  }
  return key;
}

const State& NodeContext::state() const noexcept { return block_->run().state(); }

const std::stop_token& NodeContext::stop_token() const noexcept { return block_->run().stop_token(); }

void NodeContext::add_tag(std::string_view tag) {
  block_->run().core().labels().add_tag(tag);
  if (notes_ != nullptr && block_->run().recorder() != nullptr) notes_->tags.emplace_back(tag);
}

void NodeContext::report_usage(const Usage& usage) {
  if (notes_ == nullptr) return;
  notes_->any = true;
  if (!usage.model.empty()) notes_->usage.model = usage.model;
  add_to(notes_->usage.prompt_tokens, usage.prompt_tokens);
  add_to(notes_->usage.completion_tokens, usage.completion_tokens);
  add_to(notes_->usage.cost, usage.cost);
}

void NodeContext::set_metadata(std::string_view key, Value value) {
  if (notes_ == nullptr) return;
  notes_->any = true;
  notes_->metadata.set(std::string(key), std::move(value));
}

void detail::note_firings(NodeContext& context, const std::vector<RuleFiring>& firings) {
  if (firings.empty()) return;
  if (Journal* journal = context.block_->run().journal()) journal->note_firings(firings);
  if (context.notes_ == nullptr) return;
  context.notes_->any = true;
  context.notes_->firings = firings_to_value(firings);
}

Value detail::take_tags(Value output, NodeContext& context) {
  const Value* tags = tags_in(output);
  if (tags == nullptr) return output;
  const Run& run = context.block_->run();
  const bool passed_through = std::ranges::any_of(run.plan().nodes[context.node_].reads, [&](std::uint32_t variable) {
    const Value* given = tags_in(run.plan().variables[variable].operand.in(context.block_->place().levels));
    return given != nullptr && *given == *tags;
  });
  if (passed_through) return output;

  for (const std::string& tag : Labels::parse_tags(*tags)) context.add_tag(tag);
  Map rest;
  for (const auto& [key, value] : output.as_map()) {
    if (key != tags_key) rest.set(key, value);
  }
  return rest;
}

}  // namespace cellflow
