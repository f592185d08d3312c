#include "runtime/durable/run_request.hpp"

#include <algorithm>
#include <utility>

#include "runtime/durable/open_waits.hpp"
#include "runtime/durable/plan_identity.hpp"
#include "runtime/durable/savable.hpp"
#include "state/encoding/text.hpp"
#include "state/memory/memory_data.hpp"

namespace cellflow::detail {
namespace {

RunHeader header_of(const PlanData& plan, const Inputs& inputs, const RunOptions& options) {
  RunHeader header{.plan = PlanIdentity::of(plan).name,
                   .session_id = options.session_id,
                   .user_id = options.user_id,
                   .tags = options.tags,
                   .memory = options.memory ? MemoryAccess::fields(*options.memory) : Map()};
  Map given;
  for (const Input& input : inputs) given.set(input.name, input.value);
  for (const PlanInput& input : plan.inputs) {
    const Value* const value = given.find(input.name);
    header.inputs.set(input.name,
                      input_to_save(plan, input, value != nullptr ? *value : input.default_value.value_or(Value())));
  }
  return header;
}

// An answer that has no Codec is left out. The attempt will refuse it.
std::vector<SavedRequest::Answer> plain_answers(const std::vector<Answer>& answers) {
  std::vector<SavedRequest::Answer> plain;
  try {
    for (const Answer& answer : answers) plain.push_back({answer.node, answer.context, answer.value.plain()});
  } catch (const TypeError&) {
    plain.clear();
  }
  return plain;
}

}  // namespace

Value input_to_save(const PlanData& plan, const PlanInput& input, const Value& value) {
  try {
    return savable(value, *input.type).plain();
  } catch (const Error& error) {
    throw InputError(plan.schema.name + ": input " + in_quotes(input.name) + ": " + error.what());
  }
}

RunRequest::RunRequest(DurableStore& durable, const RunRecord& run, const Resumption* resumption, StopState& stop)
    : durable_(durable),
      log_(durable.store(), run.request_id),
      resumption_(resumption),
      entry_(durable.owner().live_requests(), run.request_id,
             resumption != nullptr && resumption->recovered ? resumption->recovered->serial : 0, stop),
      row_{.request_id = run.request_id, .serial = entry_.serial(), .workflow = run.workflow},
      has_row_(resumption != nullptr && resumption->recovered) {}

// A store that has failed refuses the start of the run too, and that is where the caller expects to learn of it.
void RunRequest::accept(const PlanData& plan, const Inputs* inputs, const RunOptions& options) {
  if (resumption_ != nullptr && resumption_->is_automatic()) return;
  const PlanIdentity& identity = PlanIdentity::of(plan);
  SavedRequest row = row_;
  if (inputs != nullptr) {
    row.plan = identity.name;
    row.session_id = plan.memory ? options.session_id : "";
    row.header = header_of(plan, *inputs, options);
  } else {
    row.answers = plain_answers(resumption_->answers);
  }
  Changes changes;
  log_.put_request(changes, row);
  try {
    if (inputs != nullptr) {
      durable_.plans().write_with(identity.name, identity.bytes, std::move(changes));
    } else {
      durable_.store().write(std::move(changes));
    }
  } catch (const TraceError&) {
    return;
  }
  has_row_ = true;
  if (row.answers.empty()) return;
  const std::shared_ptr<OpenWaits> waits = durable_.owner().live_requests().open_waits(row_.request_id);
  has_delivered_answers_ = waits && waits->try_answer(resumption_->answers, identity.name);
}

void RunRequest::take_over_interrupted() {
  taken_over_ = durable_.owner().live_requests().interrupted(durable_.store(), row_.request_id);
}

const SavedRequest* RunRequest::with_header() const noexcept {
  if (resumption_ != nullptr && resumption_->recovered && resumption_->recovered->header)
    return &*resumption_->recovered;
  const auto found =
      std::ranges::find_if(taken_over_, [](const SavedRequest& each) { return each.header.has_value(); });
  return found != taken_over_.end() ? &*found : nullptr;
}

// An answer that was saved comes before the caller's, since it was acknowledged first.
bool RunRequest::give_answers_to(OpenWaits& waits, const PlanData& plan) {
  bool has_answers = false;
  const auto give_saved = [&](const SavedRequest& request) {
    for (const SavedRequest::Answer& saved : request.answers) {
      const Answer answer(saved.node, saved.context, saved.value);
      has_answers = waits.try_answer({&answer, 1}, PlanIdentity::of(plan).name) || has_answers;
    }
  };
  if (resumption_ != nullptr && resumption_->recovered) give_saved(*resumption_->recovered);
  std::ranges::for_each(taken_over_, give_saved);
  if (resumption_ == nullptr || has_delivered_answers_ || resumption_->answers.empty()) return has_answers;
  waits.answer(resumption_->answers);
  return true;
}

void RunRequest::add_take_over(Changes& changes) const {
  for (const SavedRequest& request : taken_over_) log_.erase_request(changes, request.serial);
  if (resumption_ != nullptr && resumption_->timer) resumption_->timer->erase(changes);
}

void RunRequest::add_start(Changes& changes) {
  if (!has_row_) log_.put_request(changes, row_);
  has_row_ = true;
}

void RunRequest::add_end(Changes& changes) const {
  if (has_row_) log_.erase_request(changes, serial());
}

}  // namespace cellflow::detail
