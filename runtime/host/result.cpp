#include "runtime/graph/find_named.hpp"
#include "runtime/host/result_data.hpp"
#include "state/cells/state_core.hpp"

namespace cellflow {

using detail::ResultData;

std::shared_ptr<ResultData> ResultData::make(const std::shared_ptr<const PlanData>& plan, const RunOptions& options) {
  const auto kind = options.keep_frames ? StateCore::Kind::run_keeping_frames : StateCore::Kind::run_recycling_frames;
  auto core = StateCore::make(std::shared_ptr<const SchemaData>(plan, &plan->schema), kind, options.request_id,
                              options.session_id, options.user_id);
  return std::make_shared<ResultData>(*plan, StateCore::into_state(std::move(core)));
}

Result::Result(std::shared_ptr<ResultData> data) noexcept : data_(std::move(data)) {}
Result::Result(Result&&) noexcept = default;
Result& Result::operator=(Result&&) noexcept = default;
Result::~Result() = default;

RunStatus Result::status() const noexcept { return data_->ending.status; }
const Failure* Result::error() const noexcept { return data_->ending.failure.get_if<Failure>(); }
State& Result::state() noexcept { return data_->state; }
const State& Result::state() const noexcept { return data_->state; }
std::optional<std::int64_t> Result::run_id() const noexcept { return data_->run_id; }

const std::vector<Pause>& Result::pauses() const noexcept { return data_->ending.pauses; }

std::optional<Time> Result::wakes_at() const noexcept { return data_->ending.wakes_at; }

Memory Result::memory() const {
  if (const auto* failure = data_->ending.memory.get_if<Failure>()) throw Failure(*failure);
  if (data_->ending.memory.is_null())
    throw Error(data_->plan->schema.name + " has no memory; call use_memory() on its Graph");
  return detail::read<Memory>(data_->ending.memory);
}

const Value& Result::raw(std::string_view output) const {
  const detail::PlanData& plan = *data_->plan;
  const detail::PlanOutput& found = detail::find_named<Error>(plan.outputs, output, plan.schema.name, "output");
  if (data_->has_no_outputs) throw Failure(detail::read<Failure>(data_->ending.failure));
  const bool constant = found.operand.level == detail::constants_level;
  const detail::Frame& frame = constant ? plan.constants : detail::StateCore::of(data_->state).main_frame();
  const Value& value = frame.slots()[found.operand.slot].peek();
  if (!data_->has_no_value.empty() && data_->has_no_value[static_cast<std::size_t>(&found - plan.outputs.data())]) {
    throw Failure(detail::read<Failure>(value));
  }
  return value;
}

void Result::throw_for_output(std::string_view output, const TypeError& error) {
  throw TypeError("output " + detail::in_quotes(output) + ": " + error.what());
}

const Value& Result::convert_and_keep(std::string_view output, const std::type_info& type, Conform conform) const {
  const Value& original = raw(output);
  // Two threads may both add a conversion. The search ends at the oldest, so that all of them return the same one.
  const auto find_kept = [&] {
    const Value* kept = nullptr;
    data_->converted.for_each([&](const ResultData::Converted& converted) {
      if (converted.original == &original && *converted.type == type) kept = &converted.value;
    });
    return kept;
  };
  if (const Value* kept = find_kept()) return *kept;
  try {
    data_->converted.push({&original, &type, conform(original)});
  } catch (const TypeError& error) {
    throw_for_output(output, error);
  }
  return *find_kept();
}

}  // namespace cellflow
