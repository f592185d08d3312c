#include "runtime/calls/worker_answer.hpp"

#include <cellflow/error.hpp>

#include "runtime/expression/operators.hpp"
#include "runtime/text/json.hpp"

namespace cellflow::detail {

std::optional<std::string> error_in_answer(const Value& answer) {
  const Value* error = cel::is_map(answer) ? answer.as_map().find("$error") : nullptr;
  if (error == nullptr || error->is_null()) return std::nullopt;
  return cel::is_string(*error) ? std::string(error->as_string()) : error->to_json();
}

// To ignore a broken answer would be to wait for ever, so a line that looks like one counts as one.
LabelledLine LabelledLine::read(std::string_view line, std::uint64_t id) {
  Value parsed;
  try {
    parsed = parse_json(line);
  } catch (const Error& error) {
    const auto has = [line](std::string_view text) { return line.find(text) != std::string_view::npos; };
    const bool looks_like_answer = (has("\"id\"") && has("\"value\"")) || (has("'id'") && has("'value'"));
    return looks_like_answer ? LabelledLine{.kind = Kind::malformed, .problem = error.what()} : LabelledLine();
  }
  if (!cel::is_map(parsed)) return {};
  const Value* given_id = parsed.as_map().find("id");
  const Value* value = parsed.as_map().find("value");
  if (given_id == nullptr)
    return value != nullptr ? LabelledLine{.kind = Kind::malformed, .problem = "it has no \"id\""} : LabelledLine();
  const std::string wanted = std::to_string(id);
  if ((cel::is_string(*given_id) ? std::string(given_id->as_string()) : given_id->to_json()) != wanted) return {};
  if (error_in_answer(parsed)) return {.kind = Kind::answer, .value = parsed};
  if (value != nullptr) return {.kind = Kind::answer, .value = *value};
  if (parsed.as_map().find("with") != nullptr) return {};  // The worker has printed its request.
  return {.kind = Kind::malformed, .problem = "it has no \"value\""};
}

}  // namespace cellflow::detail
