#include "server/api.hpp"

#include <simdjson.h>

#include <algorithm>
#include <array>

namespace server {
namespace {

using cellflow::InputError;
using cellflow::List;
using cellflow::Map;
using cellflow::Value;

Value scalar(std::string_view key, simdjson::dom::element element) {
  if (element.is_string()) return element.get_string().value_unsafe();
  if (element.is_bool()) return element.get_bool().value_unsafe();
  if (element.is_int64()) return element.get_int64().value_unsafe();
  if (element.is_number()) return element.get_double().value_unsafe();
  throw InputError(Value(key).to_json() + " must be a string, a number or a bool");
}

// The plan itself refuses a field that is unknown, missing, repeated or of the wrong type.
cellflow::Inputs parse_inputs(const std::string& json) {
  simdjson::dom::parser parser;
  simdjson::dom::element document;
  if (const auto error = parser.parse(json).get(document))
    throw InputError(std::string("the body is not JSON: ") + simdjson::error_message(error));
  simdjson::dom::object object;
  if (document.get(object) != simdjson::SUCCESS) throw InputError("the body must be a JSON object");
  cellflow::Inputs inputs;
  for (const auto [key, element] : object) inputs.emplace_back(std::string(key), scalar(key, element));
  return inputs;
}

Reply failure_reply(const cellflow::Result& result) {
  const cellflow::Failure& failure = *result.error();
  if (failure.timed_out()) return Reply::error(504, "the deadline has passed, and nothing was changed");
  if (result.status() == cellflow::RunStatus::cancelled) return Reply::error(503, failure.message());
  try {
    if (failure.cause()) std::rethrow_exception(failure.cause());
  } catch (const triage::OutOfOrder& refusal) {
    return Reply::error(409, refusal.what());
  } catch (...) {  // NOLINT(bugprone-empty-catch): any other cause is the server's own fault
  }
  return Reply::error(500, failure.what());
}

Value describe(const cellflow::SessionVersion& version, const cellflow::Memory& memory) {
  constexpr std::array actions{"rejected", "repaired", "overridden"};
  Map changes;
  for (const std::string& field : version.changed) changes.set(field, memory.at(field));
  List rules;
  for (const cellflow::RuleFiring& firing : version.firings) {
    rules.emplace_back(Map{{"rule", firing.rule},
                           {"field", firing.field},
                           {"action", actions.at(static_cast<std::size_t>(firing.action))},
                           {"attempted", firing.attempted},
                           {"stored", firing.stored}});
  }
  const auto time = std::chrono::duration_cast<std::chrono::milliseconds>(version.time.time_since_epoch());
  return Map{{"version", version.number},
             {"time_ms", time.count()},
             {"request_id", version.source},
             {"changes", changes},
             {"rules", rules}};
}

}  // namespace

Api::Api(cellflow::Runtime& runtime, std::chrono::milliseconds deadline, std::chrono::milliseconds delay)
    : runtime_(runtime), deadline_(deadline), assess_(triage::make_assessment_plan(manager_, delay)) {}

// cpp-httplib has a thread for each connection, so run() is the cheapest way. A server with an event loop would call
// submit(), and answer from on_done().
Reply Api::act(const std::string& session, std::string_view action, const std::string& json,
               const std::string& traceparent) const {
  const cellflow::Plan& plan = action == "assess" ? assess_ : action == "recheck" ? recheck_ : step_;
  const cellflow::Result result = runtime_.run(
      plan, parse_inputs(json),
      {.session_id = session, .deadline = std::chrono::steady_clock::now() + deadline_, .traceparent = traceparent});
  if (!result.ok()) return failure_reply(result);
  return Reply::json(200, Map{{"request_id", result.request_id()}, {"memory", result.memory().to_value()}});
}

Reply Api::memory(const std::string& session) const {
  return Reply::json(200, Map{{"memory", runtime_.session(session, manager_).memory().to_value()}});
}

Reply Api::history(const std::string& session) const {
  constexpr std::uint64_t most = 100;
  const cellflow::Session opened = runtime_.session(session, manager_);
  const std::uint64_t latest = opened.version();
  List versions;
  for (const cellflow::SessionVersion& version : opened.history(latest - std::min(latest, most) + 1, most))
    versions.push_back(describe(version, opened.memory_at(version.number)));
  return Reply::json(200, Map{{"versions", versions}});
}

}  // namespace server
