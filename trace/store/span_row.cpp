#include "trace/store/span_row.hpp"

#include <algorithm>
#include <cellflow/value.hpp>
#include <charconv>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <new>
#include <span>
#include <utility>

#include "trace/store/plan_table.hpp"
#include "trace/store/saturating.hpp"

namespace cellflow::detail {
namespace {

constexpr std::size_t longest_number = 20;

char* put(char* out, std::string_view text) noexcept { return std::ranges::copy(text, out).out; }

// Nearly every number fits 32 bits, whose digits are quicker to find.
[[gnu::flatten]] char* put_number(char* out, std::integral auto number) noexcept {
  if (std::in_range<std::int32_t>(number))
    return std::to_chars(out, out + longest_number, static_cast<std::int32_t>(number)).ptr;
  return std::to_chars(out, out + longest_number, number).ptr;
}

char* put_context(char* out, std::span<const std::uint64_t> path) noexcept {
  if (path.empty()) return put(out, "\"main\"");
  char before = '"';
  for (const std::uint64_t index : path) {
    *out++ = before;
    before = '.';
    *out++ = '[';
    out = put_number(out, index);
    *out++ = ']';
  }
  *out++ = '"';
  return out;
}

// Replaces NUL bytes, because SQLite's json_extract ends a string at \u0000.
std::string without_nul(std::string text) {
  std::ranges::replace(text, '\0', '\xFF');  // This byte is not UTF-8, so it is written as U+FFFD.
  return text;
}

}  // namespace

void SpanRow::start(const TraceEvent& first) noexcept {
  size_ = 0;
  summary_ = {};
  base_id_ = static_cast<std::int64_t>(first.id);
  base_ns_ = first.start_ns;
}

char* SpanRow::room_for(std::size_t bytes) {
  if (size_ + bytes > buffer_.size()) buffer_.resize(2 * (size_ + bytes));
  return buffer_.data() + size_;
}

void SpanRow::append_rest(const TraceEvent& span) {
  JsonWriter json(rest_);
  const auto key = [&](std::string_view name) {
    rest_ += rest_.empty() ? ",{" : ",";
    json.string(name);
    rest_ += ':';
  };
  const auto field = [&](std::string_view name, const Value& value) {
    key(name);
    json.value(value);
  };
  const auto raw = [&](std::string_view name, const std::string& text) {
    if (text.empty()) return;
    key(name);
    rest_ += text;
  };
  if (span.status != SpanStatus::ok) field("status", to_string(span.status));
  if (const SpanDetail* detail = span.detail.get()) {
    const Usage& usage = detail->usage;
    if (detail->superseded) field("superseded", true);
    if (detail->attempt != 1) field("attempt", detail->attempt);
    if (!detail->error.empty()) field("error", without_nul(detail->error));
    if (!usage.model.empty()) field("model", without_nul(usage.model));
    if (usage.prompt_tokens) field("prompt_tokens", *usage.prompt_tokens);
    if (usage.completion_tokens) field("completion_tokens", *usage.completion_tokens);
    if (usage.cost && std::isfinite(*usage.cost)) field("cost", *usage.cost);
    raw("inputs", detail->inputs);
    raw("outputs", detail->outputs);
    raw("metadata", detail->metadata);
  }
  if (!rest_.empty()) rest_ += '}';
}

void SpanRow::append(const TraceEvent& span, std::int64_t name_id) {
  summary_.first_ns = std::min(summary_.first_ns, span.start_ns - base_ns_);
  summary_.last_ns = std::max(summary_.last_ns, saturating_sum(span.start_ns - base_ns_, span.duration_ns));
  summary_.failures += span.status == SpanStatus::failed ? 1 : 0;
  rest_.clear();
  if (span.detail || span.status != SpanStatus::ok) append_rest(span);
  const std::span<const std::uint64_t> path = span.path();
  const bool is_named = span.detail && !span.detail->context_name.empty();
  const std::string name = is_named ? Value(without_nul(span.detail->context_name)).to_json() : std::string();
  char* const begin = room_for(((path.size() + 7) * (longest_number + 3)) + rest_.size() + name.size());
  char* out = begin;
  *out++ = size_ == 0 ? '[' : ',';
  *out++ = '[';
  out = put_number(out, static_cast<std::int64_t>(span.id) - base_id_);
  *out++ = ',';
  if (span.parent_id == 0) {
    out = put(out, "null");
  } else {
    out = put_number(out, static_cast<std::int64_t>(span.parent_id) - base_id_);
  }
  *out++ = ',';
  out = put_number(out, name_id);
  *out++ = ',';
  out = is_named ? put(out, name) : put_context(out, path);
  *out++ = ',';
  out = put_number(out, span.start_ns - base_ns_);
  *out++ = ',';
  out = put_number(out, span.duration_ns);
  if (!rest_.empty()) out = put(out, rest_);
  *out++ = ']';
  size_ += static_cast<std::size_t>(out - begin);
}

void SpanRow::finish() {
  *room_for(1) = ']';
  ++size_;
}

bool SpanRow::try_format(std::span<const TraceEvent> events, const RunInfo& run) noexcept {
  constexpr std::size_t usual_span_bytes = 24;  // room_for() gives twice as much
  // Acquire: pairs with the release in SpanStore::mark_changed(), so the ids are fully written.
  const StoredPlan* plan = run.stored_plan.load(std::memory_order_acquire);
  if (plan == nullptr) return false;
  try {
    start(events.front());
    for (const TraceEvent& span : events) {
      // The node is checked too, since the span may be of a run that has ended, and had the same address.
      if (span.kind != TraceEvent::Kind::span || span.run != &run || span.node >= plan->name_ids.size()) return false;
      if (!span.is_span()) return false;
      if (buffer_.empty()) room_for(events.size() * usual_span_bytes);
      append(span, plan->name_ids[span.node]);
    }
    finish();
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

}  // namespace cellflow::detail
