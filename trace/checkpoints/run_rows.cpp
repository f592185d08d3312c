#include "trace/checkpoints/run_rows.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <string_view>
#include <tuple>
#include <utility>

#include "state/encoding/binary.hpp"
#include "trace/checkpoints/entry.hpp"
#include "trace/store/times.hpp"

namespace cellflow {

std::string_view to_string(RunStatus status) noexcept {
  constexpr std::array<std::string_view, 7> names{"ok",      "failed",  "cancelled", "paused",
                                                  "running", "crashed", "queued"};
  return names[static_cast<std::size_t>(status) % names.size()];
}

namespace detail {
namespace {

using Texts = std::vector<std::string>;

std::string text_at(const Value& row, std::size_t position) { return row.at(position).as<std::string>(); }

template <class T>
T at_or(const Value& row, std::size_t position, T otherwise) {
  return position < row.as_list().size() ? row.at(position).as<T>() : std::move(otherwise);
}

Value time_to_value(const std::optional<Time>& time) { return time ? Value(to_unix_ns(*time)) : Value(); }

std::optional<Time> time_at(const Value& row, std::size_t position) {
  const auto unix_ns = at_or<std::optional<std::int64_t>>(row, position, std::nullopt);
  return unix_ns ? std::optional(to_time(*unix_ns)) : std::nullopt;
}

}  // namespace

Value PlanRecord::to_value() const {
  List list;
  for (const Node& node : nodes) {
    list.emplace_back(
        List{node.path, Value::of(node.outputs), node.updates_memory, node.is_helper, Value::of(node.definition)});
  }
  return List{std::move(list), traits, source};
}

PlanRecord PlanRecord::from_value(const Value& value) {
  PlanRecord plan{.traits = value.at(1).as_map(), .source = at_or(value, 2, Map())};
  for (const Value& node : value.at(0).as_list()) {
    plan.nodes.push_back({.path = text_at(node, 0),
                          .outputs = node.at(1).as<Texts>(),
                          .updates_memory = node.at(2).as<bool>(),
                          .is_helper = at_or(node, 3, false),
                          .definition = at_or<std::optional<std::uint64_t>>(node, 4, std::nullopt)});
  }
  return plan;
}

std::string PlanRecord::version() const {
  if (const Value* given = traits.empty() ? nullptr : traits.begin()->second.as_map().find("version"))
    return given->as<std::string>();
  // The highest bit is set so that the digest always has as many digits.
  const std::uint64_t hash = combine_digests(digest(Value(traits)), digest(Value(source))) | (std::uint64_t{1} << 63U);
  std::string digits(16, '0');
  std::to_chars(digits.data(), digits.data() + digits.size(), hash, 16);
  return digits.substr(4);
}

std::string PlanRecord::workflow() const {
  return traits.empty() ? "" : traits.begin()->first.substr(std::string_view("the workflow ").size());
}

Value RunHeader::to_value() const { return List{plan, session_id, user_id, Value::of(tags), inputs, memory}; }

RunHeader RunHeader::from_value(const Value& value) {
  return {.plan = text_at(value, 0),
          .session_id = text_at(value, 1),
          .user_id = text_at(value, 2),
          .tags = value.at(3).as<Texts>(),
          .inputs = value.at(4).as_map(),
          .memory = value.at(5).as_map()};
}

Value WaitingNode::to_value() const {
  return List{pause.node,        pause.context.to_string(),       pause.question, node,
              Value::of(digest), time_to_value(pause.expires_at), is_sleep,       answer_type};
}

Value WaitingNode::checked_answer(const Value& answer) const {
  try {
    if (answer_type == "bool") return answer.as<bool>();
    if (answer_type == "int") return answer.as<std::int64_t>();
    if (answer_type == "double") return answer.as<double>();
    if (answer_type == "string") return answer.as<std::string>();
    if (answer_type == "list") return answer.as<List>();
    if (answer_type == "map") return answer.as<Map>();
  } catch (const TypeError&) {
    throw TypeError("the pause takes an answer of the type " + answer_type);
  }
  return answer;
}

WaitingNode WaitingNode::from_value(const Value& value) {
  return {.pause = Pause{.node = text_at(value, 0),
                         .context = text_at(value, 1),
                         .question = value.at(2),
                         .expires_at = time_at(value, 5)},
          .node = value.at(3).as<std::uint32_t>(),
          .digest = value.at(4).as<std::optional<std::uint64_t>>(),
          .is_sleep = at_or(value, 6, false),
          .answer_type = at_or(value, 7, std::string())};
}

std::string WaitingNode::key() const {
  std::string bytes;
  put_entry_key(bytes, node, pause.context.path());
  return bytes;
}

void sort_by_place(std::vector<WaitingNode>& waiting) {
  std::ranges::sort(waiting, {}, [](const WaitingNode& node) { return std::tie(node.pause.context, node.node); });
}

std::vector<Pause> pauses_among(const std::vector<WaitingNode>& waiting) {
  std::vector<Pause> pauses;
  for (const WaitingNode& node : waiting) {
    if (!node.is_sleep) pauses.push_back(node.pause);
  }
  return pauses;
}

std::optional<Time> earliest_end_of(const std::vector<WaitingNode>& waiting) {
  std::optional<Time> earliest;
  for (const WaitingNode& node : waiting) {
    const std::optional<Time>& end = node.pause.expires_at;
    if (end && (!earliest || *end < *earliest)) earliest = end;
  }
  return earliest;
}

Value RunRecord::to_value() const {
  List nodes;
  for (const WaitingNode& node : waiting) nodes.push_back(node.to_value());
  return List{workflow,          session_id, base_version,     produced_version,
              Value::of(status), error,      to_unix_ns(time), collected_failures,
              std::move(nodes),  plan,       has_started,      time_to_value(timer),
              place_in_line,     crashes,    entries_before,   is_withdrawn};
}

RunRecord RunRecord::from_value(const std::string& request_id, const Value& value) {
  RunRecord record{.request_id = request_id,
                   .workflow = text_at(value, 0),
                   .session_id = text_at(value, 1),
                   .base_version = value.at(2).as<std::uint64_t>(),
                   .produced_version = value.at(3).as<std::uint64_t>(),
                   .status = value.at(4).as<RunStatus>(),
                   .error = text_at(value, 5),
                   .time = to_time(value.at(6).as<std::int64_t>()),
                   .collected_failures = value.at(7).as<bool>(),
                   .plan = at_or(value, 9, std::string()),
                   .has_started = at_or(value, 10, true),
                   .timer = time_at(value, 11),
                   .place_in_line = at_or<std::uint64_t>(value, 12, 0),
                   .crashes = at_or<std::uint32_t>(value, 13, 0),
                   .entries_before = at_or<std::uint64_t>(value, 14, 0),
                   .is_withdrawn = at_or(value, 15, false)};
  for (const Value& node : value.at(8).as_list()) record.waiting.push_back(WaitingNode::from_value(node));
  return record;
}

Value SavedRequest::to_value() const {
  List given;
  for (const Answer& answer : answers) given.emplace_back(List{answer.node, answer.context.to_string(), answer.value});
  return List{workflow, plan, session_id, header ? header->to_value() : Value(), std::move(given)};
}

SavedRequest SavedRequest::from_value(const std::string& request_id, std::uint64_t serial, const Value& value) {
  SavedRequest request{.request_id = request_id,
                       .serial = serial,
                       .workflow = text_at(value, 0),
                       .plan = text_at(value, 1),
                       .session_id = text_at(value, 2)};
  if (!value.at(3).is_null()) request.header = RunHeader::from_value(value.at(3));
  for (const Value& answer : value.at(4).as_list())
    request.answers.push_back({.node = text_at(answer, 0), .context = text_at(answer, 1), .value = answer.at(2)});
  return request;
}

}  // namespace detail
}  // namespace cellflow
