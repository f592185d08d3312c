#include "state/cells/state_core.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <functional>
#include <string_view>
#include <utility>

#include "state/encoding/text.hpp"

namespace cellflow::detail {

std::uint64_t StateCore::FrameKey::hash() const noexcept {
  constexpr std::uint64_t odd_multiplier = 0x9E3779B97F4A7C15;  // 2^64 over the golden ratio
  std::uint64_t mixed = (scope + std::uint64_t{1}) * odd_multiplier;
  for (const std::uint64_t index : path) mixed = (std::rotl(mixed, 29) + index) * odd_multiplier;
  return name.empty() ? mixed : mixed ^ std::hash<std::string_view>()(name);
}

StateCore::KeptFrame::KeptFrame(const FrameKey& key, std::size_t slots)
    : scope(key.scope), path(key.path.begin(), key.path.end()), name(key.name), frame(slots) {}

bool StateCore::KeptFrame::matches(const FrameKey& key) const noexcept {
  return scope == key.scope && std::ranges::equal(path, key.path) && name == key.name;
}

inline StateCore::StateCore(std::shared_ptr<const SchemaData> schema, Kind kind, std::string_view request_id,
                            std::string_view session_id, std::string_view user_id)
    : schema_(std::move(schema)),
      kind_(kind),
      live_(kind != Kind::standalone),
      main_(schema_->scopes[0].slots, this + 1),
      labels_(request_id, session_id, user_id) {}

std::unique_ptr<StateCore> StateCore::make(std::shared_ptr<const SchemaData> schema, Kind kind,
                                           std::string_view request_id, std::string_view session_id,
                                           std::string_view user_id) {
  void* memory = ::operator new(sizeof(StateCore) + Frame::bytes_for(schema->scopes[0].slots));
  try {
    return std::unique_ptr<StateCore>(::new (memory)
                                          StateCore(std::move(schema), kind, request_id, session_id, user_id));
  } catch (...) {
    ::operator delete(memory);
    throw;
  }
}

const Frame& StateCore::frame(std::uint32_t scope, Path path) {
  if (scope == 0 && path.empty()) return main_;
  const FrameKey key{scope, path};
  return frames_.find_or_insert(key.hash(), key, schema_->scopes[scope].slots).frame;
}

SpanLog& StateCore::log() const {
  if (!log_) throw Error("this run of " + in_quotes(schema_->name) + " has no spans; set a trace level above off");
  return *log_;
}

Slot::Reading StateCore::read_exactly(const SchemaData::Variable& variable, const FrameKey& key) {
  if (key.is_main()) return main_.slots()[variable.slot].load(hazards_, variable.taken);
  const KeptFrame* kept = frames_.find(key.hash(), key);
  return kept == nullptr ? Slot::Reading() : kept->frame.slots()[variable.slot].load(hazards_, variable.taken);
}

Slot::Reading StateCore::read(std::size_t variable, const Context& context) {
  const SchemaData::Variable& wanted = schema().variables[variable];
  const SchemaData::Scope& scope = schema().scopes[wanted.scope];
  const Path path = context.path();
  const FrameKey key{wanted.scope, path, context.name()};
  Slot::Reading reading = read_exactly(wanted, key);
  const bool is_of_the_run = kind_ != Kind::standalone && !scope.holds_inputs && context.name().empty();
  if (reading.status != SlotStatus::absent || !is_of_the_run) return reading;

  // In a run, a body sees the variables of the contexts around it. In a recursion, a path does not tell which those
  // are.
  if (path.size() > scope.depth && !scope.recursive)
    reading = read_exactly(wanted, {wanted.scope, path.first(scope.depth)});
  const bool is_recycled = recycles(variable) || (scope.recursive && !key.is_main() && recycles_frames_of(scope));
  if (reading.status == SlotStatus::absent && path.size() >= scope.depth && is_recycled)
    reading.status = SlotStatus::not_retained;
  return reading;
}

Slot& StateCore::slot(std::size_t variable, const Context& context) {
  const SchemaData::Variable& wanted = schema().variables[variable];
  const FrameKey key{wanted.scope, context.path(), context.name()};
  const Frame& frame =
      key.is_main() ? main_ : frames_.find_or_insert(key.hash(), key, schema().scopes[wanted.scope].slots).frame;
  return frame.slots()[wanted.slot];
}

void StateCore::write(std::size_t variable, const Context& context, Value value) {
  // Acquire: pairs with the release in end_run().
  if (live_.load(std::memory_order_acquire)) {
    throw Error("cannot set " + in_quotes(schema().variables[variable].full_name()) +
                " during its run, since nodes borrow from the slots; return the value from a node");
  }
  slot(variable, context).overwrite(std::move(value), hazards_);
}

Slot::Reading StateCore::cache(std::size_t variable, const Context& context, Value value) {
  Slot& target = slot(variable, context);
  target.fill(std::move(value));
  return target.load(hazards_);
}

std::vector<Context> StateCore::contexts(std::size_t variable) const {
  const SchemaData::Variable& wanted = schema().variables[variable];
  const auto written = [&](const Frame& frame) { return frame.slots()[wanted.slot].status() != SlotStatus::absent; };
  std::vector<Context> found;
  if (wanted.scope == 0 && written(main_)) found.emplace_back();
  frames_.for_each([&](const KeptFrame& kept) {
    if (kept.scope == wanted.scope && written(kept.frame))
      found.push_back(kept.name.empty() ? Context(kept.path) : Context(kept.name));
  });
  std::ranges::sort(found);
  return found;
}

bool StateCore::recycles_frames_of(const SchemaData::Scope& scope) const noexcept {
  return !scope.holds_inputs && (kind_ == Kind::run_recycling_frames || (kind_ != Kind::standalone && scope.repeated));
}

bool StateCore::recycles(std::size_t variable) const {
  const std::uint32_t scope = schema().variables[variable].scope;
  return scope != 0 && recycles_frames_of(schema().scopes[scope]);
}

}  // namespace cellflow::detail
