#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "state/cells/state_core.hpp"
#include "state/encoding/text.hpp"

namespace cellflow {
namespace {

using detail::SchemaData;
using detail::Slot;
using detail::StateCore;

std::optional<Value> value_of(Slot::Reading reading, const SchemaData::Variable& variable, const Context& context) {
  switch (reading.status) {
    case SlotStatus::absent: return variable.default_value;
    case SlotStatus::set: return std::move(reading.value);
    case SlotStatus::skipped: return std::nullopt;
    case SlotStatus::failed: throw Failure(detail::read<Failure>(reading.value));
    case SlotStatus::not_retained: break;
  }
  throw Error(variable.full_name() + " at " + context.to_string() + ": not retained; " +
              (variable.taken ? "its value is handed on by take()"
                              : "frames of finished iterations are recycled unless the run sets keep_frames"));
}

}  // namespace

std::optional<Value> Cell::get(const Context& context) const {
  return value_of(core_->read(index_, context), core_->schema().variables[index_], context);
}

void Cell::set(Value value, const Context& context) const { core_->write(index_, context, std::move(value)); }

SlotStatus Cell::status(const Context& context) const { return core_->read(index_, context).status; }

std::vector<Context> Cell::contexts() const { return core_->contexts(index_); }

State::State(const Schema& schema, StateOptions options)
    : core_(StateCore::make(SchemaData::of(schema), StateCore::Kind::standalone, options.request_id, options.session_id,
                            options.user_id)) {
  core_->set_log(detail::make_memory_span_log(schema.name()));
  add_tags(options.tags);
  for (Input& input : options.inputs) {
    std::size_t index = 0;
    try {
      index = core_->schema().index_of(schema.name(), input.name);
    } catch (const Error& error) {
      throw InputError(error.what());
    }
    if (cell(index).status() != SlotStatus::absent) {
      throw InputError("the input " + detail::in_quotes(input.name) + " is given twice");
    }
    cell(index).set(std::move(input.value));
  }
}

State::State(std::unique_ptr<StateCore> core) noexcept : core_(std::move(core)) {}
State::State(State&&) noexcept = default;
State& State::operator=(State&&) noexcept = default;
State::~State() = default;

void State::set(std::string_view node, std::string_view variable, Value value, const Context& context) {
  if (variable == detail::tags_key) {
    add_tags(detail::Labels::parse_tags(value));
    return;
  }
  const std::size_t index = core_->schema().index_of(node, variable);
  const std::optional<SchemaData::RefLink>& push = core_->schema().variables[index].push;
  // The transform runs before either write, so that nothing changes if it throws.
  Value pushed = push ? push->apply(value) : Value();
  core_->write(index, context, std::move(value));
  if (push) core_->write(push->other, context, std::move(pushed));
}

std::optional<Value> State::get(std::string_view node, std::string_view variable, const Context& context) const {
  const std::optional<std::size_t> index = core_->schema().find(node, variable);
  if (!index) return std::nullopt;
  const SchemaData::Variable& wanted = core_->schema().variables[*index];
  Slot::Reading reading = core_->read(*index, context);
  if (reading.status == SlotStatus::absent && wanted.pull) {
    if (const std::optional<Value> source = cell(wanted.pull->other).get(context)) {
      reading = core_->cache(*index, context, wanted.pull->apply(*source));
    }
  }
  return value_of(std::move(reading), wanted, context);
}

Cell State::cell(std::size_t index) const {
  core_->schema().at(index);  // Throws Error for an unknown index.
  return {*core_, index};
}

Cell State::cell(std::string_view node, std::string_view variable) const {
  return {*core_, core_->schema().index_of(node, variable)};
}

Schema State::schema() const { return SchemaData::view(core_->shared_schema()); }

const std::string& State::request_id() const { return core_->labels().ids().request; }
const std::string& State::session_id() const { return core_->labels().ids().session; }
const std::string& State::user_id() const { return core_->labels().ids().user; }

void State::add_tag(std::string_view tag) { core_->labels().add_tag(tag); }

void State::add_tags(const std::vector<std::string>& tags) {
  for (const std::string& tag : tags) add_tag(tag);
}

std::vector<std::string> State::tags() const { return core_->labels().tags(); }

void State::record(const Execution& execution) { core_->log().record(execution); }

std::vector<Span> State::spans() const {
  std::vector<Span> spans = core_->log().spans();
  detail::sort_into_execution_order(spans);
  return spans;
}

}  // namespace cellflow
