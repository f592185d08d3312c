#include "runtime/serve/service.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <charconv>
#include <memory>
#include <thread>
#include <utility>

#include "runtime/host/runtime_access.hpp"
#include "runtime/text/json.hpp"
#include "state/encoding/binary.hpp"
#include "state/encoding/text.hpp"
#include "trace/checkpoints/run_log.hpp"

namespace cellflow::detail {
namespace {

using http::Reply;

Reply no_such_run(const std::string& request_id) {
  return Reply::error(404, "there is no run " + in_quotes(request_id));
}

Map object_in_body(const std::string& body) {
  Value value;
  try {
    value = parse_json(body);
  } catch (const Error& error) {
    throw InputError(std::string("the body is not JSON: ") + error.what());
  }
  if (value.kind() != Value::Kind::map) throw InputError("the body must be a JSON object");
  return value.as_map();
}

// The key may stand in double quotes, as its draft standard has it. It is empty if the request has none.
std::string idempotency_key(const http::Request& request) {
  static const RE2 form(R"re("?([\w:@=+-][\w.:@=+-]{0,199})"?)re");
  const std::string given = request.header("Idempotency-Key");
  std::string key;
  if (!given.empty() && !RE2::FullMatch(given, form, &key))
    throw InputError("an Idempotency-Key is up to 200 letters, digits and _.:@=+-, and does not start with a dot");
  return key;
}

bool prefers_async(const http::Request& request) {
  static const RE2 preference(R"((?i)(^|,)\s*respond-async\s*($|[,;]))");
  return RE2::PartialMatch(request.header("Prefer"), preference);
}

// Returns the pauses that fit the body of an answer. It may leave out what does not tell them apart.
std::vector<Pause> pauses_meant(const Map& body, std::vector<Pause> pauses) {
  const std::vector<std::string> keys{"node", "context", "value"};
  for (const auto& [key, value] : body) {
    if (std::ranges::count(keys, key) == 0) throw InputError("unknown key " + in_quotes(key) + advice(key, keys));
    if (key != "value" && value.kind() != Value::Kind::string) throw InputError(in_quotes(key) + " must be a string");
  }
  if (body.find("value") == nullptr) throw InputError("an answer needs a \"value\"");
  const Value* const node = body.find("node");
  const Value* const context = body.find("context");
  std::erase_if(pauses, [&](const Pause& pause) {
    return (node != nullptr && node->as_string() != pause.node) ||
           (context != nullptr && context->as_string() != pause.context.to_string());
  });
  return pauses;
}

std::string why_no_pause_fits(const RunDocument& document) {
  if (document.has_ended()) return "the run has ended already";
  if (document.run.pauses.empty()) return "the run has no open pause; any that it had was answered, or has expired";
  const Pause& first = document.run.pauses[0];
  return "the run has no such open pause; its first is " + in_quotes(first.node) + " at " + first.context.to_string();
}

// This comes first, since with respond-async the reply does not wait for the run to look at the answer.
void check_type_of_answer(const RunLog& log, const Pause& pause, const Value& answer) {
  for (const WaitingNode& node : log.waiting(log.record())) {
    try {
      if (node.pause.node == pause.node) node.checked_answer(answer);
    } catch (const TypeError& error) {
      throw InputError(error.what());
    }
  }
}

}  // namespace

void Service::add_routes(http::Server& server) {
  using Method = http::Server::Method;
  using Request = http::Request;
  server.route(Method::post, "/workflows/(.{1,256})/runs",
               [this](const Request& request) { return start_run(request); });
  const std::string run = "/runs/([^/]{1,512})";
  server.route(Method::get, run, [this](const Request& request) { return reply_with(request.parts[0], 200); });
  server.route(Method::remove, run, [this](const Request& request) { return cancel(request.parts[0]); });
  server.route(Method::get, run + "/events", [this](const Request& request) { return events(request); });
  server.route(Method::post, run + "/answers", [this](const Request& request) { return answer(request); });
  server.route(Method::get, "/sessions/([^]{1,1024})", [this](const Request& request) {
    const std::optional<Value> session = session_document(runtime_, request.parts[0]);
    return session ? Reply::json(200, *session)
                   : Reply::error(404, "there is no session " + in_quotes(request.parts[0]));
  });
  server.route_metrics([this] { return runtime_.stats(); });
  const auto healthy = [](const Request& /*request*/) { return Reply::json(200, Map{{"status", "ok"}}); };
  server.route(Method::get, "/healthz", healthy, http::Server::Access::open);
}

std::chrono::steady_clock::time_point Service::deadline() const noexcept {
  return std::chrono::steady_clock::now() + flags_.deadline;
}

const ServedWorkflow* Service::newest(const std::string& name) const noexcept {
  const auto found = std::find_if(workflows_.rbegin(), workflows_.rend(),
                                  [&](const ServedWorkflow& each) { return each.plan->plan().name() == name; });
  return found != workflows_.rend() ? &*found : nullptr;
}

const ServedWorkflow* Service::workflow_of(const SavedRun& run) const noexcept {
  const auto found = std::ranges::find(workflows_, run.version, &ServedWorkflow::version);
  return found != workflows_.end() ? &*found : nullptr;
}

// An input that only one version of the workflow has does not count.
bool Service::is_same_request(const SavedRun& run, const std::string& workflow, const Inputs& inputs) const {
  const RunLog log(RuntimeAccess::checkpoint_store(runtime_), run.request_id);
  std::optional<RunHeader> header;
  for (SavedRequest& request : log.requests()) {
    if (!header) header = std::move(request.header);
  }
  const Map saved = (header ? *header : log.header()).inputs;
  return run.workflow == workflow && std::ranges::all_of(inputs, [&](const Input& input) {
           const Value* const before = saved.find(input.name);
           return before == nullptr || digest(*before) == digest(input.value);
         });
}

// Without a `status`, it is 200 for a run that has ended, and 202 for any other.
Reply Service::reply_with(const std::string& request_id, std::optional<int> status) const {
  const std::optional<RunDocument> document = RunDocument::read(runtime_, request_id);
  if (!document) return no_such_run(request_id);
  Reply reply = Reply::json(status.value_or(document->has_ended() ? 200 : 202), document->to_value());
  if (reply.status == 202) reply.headers.emplace_back("Location", "/runs/" + request_id);
  return reply;
}

Reply Service::reply_when_ended(const RunHandle& run) {
  const Result result = run.get();
  run.wait_until_saved();  // It throws if the disk has failed, and then the database does not tell how the run ended.
  if (result.status() != RunStatus::cancelled) return reply_with(run.request_id());
  if (!result.error()->timed_out()) {
    const Turns::Turn turn = turns_.take(run.request_id());  // The request that has cancelled the run goes first.
    return reply_with(run.request_id());
  }
  return Reply::json(504, Map{{"id", run.request_id()},
                              {"status", "cancelled"},
                              {"error", "the deadline has passed, and the session was not changed"}});
}

// This is for a run whose handle another request has, or none.
Reply Service::reply_once_idle(const std::string& request_id) const {
  const auto end = deadline();
  for (;;) {
    const std::optional<RunDocument> document = RunDocument::read(runtime_, request_id);
    if (!document || !document->is_under_way() || is_stopping() || std::chrono::steady_clock::now() >= end)
      return reply_with(request_id);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

Reply Service::start_run(const http::Request& request) {
  const std::string& name = request.parts[0];
  const ServedWorkflow* const workflow = newest(name);
  if (workflow == nullptr) {
    std::vector<std::string> names;
    names.reserve(workflows_.size());
    for (const ServedWorkflow& each : workflows_) names.push_back(each.plan->plan().name());
    return Reply::error(404, "there is no workflow " + in_quotes(name) + advice(name, names));
  }
  const RecordPlan& plan = *workflow->plan;
  const Map record = object_in_body(request.body);
  const bool is_async = prefers_async(request);
  RunOptions options{.request_id = idempotency_key(request),
                     .traceparent = request.header("traceparent"),
                     .queue_if_session_held = true};
  if (!is_async) options.deadline = deadline();
  Inputs inputs;
  try {
    const List values = plan.values_of(record);
    if (!plan.is_kept(values)) return Reply::json(200, Map{{"id", Value()}, {"status", "dropped"}});
    options.session_id = plan.session_of(values);
    inputs = plan.inputs_of(values);
  } catch (const Error& error) {
    throw InputError(error.what());
  }

  const std::string key = options.request_id;
  std::optional<Turns::Turn> turn;
  if (!key.empty()) turn.emplace(turns_.take(key));
  if (const std::optional<RunDocument> earlier = turn ? RunDocument::read(runtime_, key) : std::nullopt) {
    if (!is_same_request(earlier->run, name, inputs))
      return Reply::error(409, "the Idempotency-Key " + in_quotes(key) + " was used for another request");
    if (!earlier->has_passed_deadline) {
      turn.reset();
      return is_async ? reply_with(key) : reply_once_idle(key);
    }
    runtime_.discard(key);
  }
  const RunHandle run = runtime_.submit(plan.plan(), std::move(inputs), std::move(options));
  if (turn || is_async) run.wait_until_saved();
  turn.reset();
  return is_async ? reply_with(run.request_id(), 202) : reply_when_ended(run);
}

Reply Service::answer(const http::Request& request) {
  const std::string& request_id = request.parts[0];
  const Map body = object_in_body(request.body);
  std::optional<Turns::Turn> turn(turns_.take(request_id));
  const std::optional<RunDocument> document = RunDocument::read(runtime_, request_id);
  if (!document) return no_such_run(request_id);
  const std::vector<Pause> pauses =
      pauses_meant(body, document->has_ended() ? std::vector<Pause>() : document->run.pauses);
  if (pauses.empty()) return Reply::error(409, why_no_pause_fits(*document));
  if (pauses.size() > 1)
    throw InputError("the run has several such pauses; give the \"node\" and the \"context\" of one");

  check_type_of_answer(RunLog(RuntimeAccess::checkpoint_store(runtime_), request_id), pauses[0], body.at("value"));

  const ServedWorkflow* workflow = workflow_of(document->run);
  if (workflow == nullptr && flags_.allows_additions) workflow = newest(document->run.workflow);
  if (workflow == nullptr || !RuntimeAccess::can_resume(runtime_, workflow->plan->plan(), request_id)) {
    return Reply::error(409, "the run needs the version " + document->run.version + " of " +
                                 in_quotes(document->run.workflow) + ", which this server was not given");
  }
  const RunHandle run = runtime_.submit_resume(
      workflow->plan->plan(), request_id,
      {.answers = {{pauses[0].node, pauses[0].context, body.at("value")}}, .allow_additions = flags_.allows_additions});
  const bool is_async = prefers_async(request);
  try {
    run.wait_until_saved();
    turn.reset();
    if (!is_async && run.wait_until(deadline())) run.wait_until_saved();
  } catch (const CheckpointError& error) {  // The pause has expired, or the run has failed, just before the answer.
    return Reply::error(409, error.what());
  }
  return is_async ? reply_with(request_id, 202) : reply_with(request_id);
}

Reply Service::cancel(const std::string& request_id) {
  const Turns::Turn turn = turns_.take(request_id);
  const std::optional<SavedRun> before = runtime_.saved_run(request_id);
  if (!before) return no_such_run(request_id);
  const bool is_cancelled = runtime_.cancel(request_id) || before->status == RunStatus::cancelled;
  return is_cancelled ? reply_with(request_id, 200) : Reply::error(409, "the run has ended already");
}

// Each stream holds a connection's thread, so half of those are kept for other requests.
Reply Service::events(const http::Request& request) {
  const std::string request_id = request.parts[0];
  const std::string last = request.header("Last-Event-ID");
  std::uint64_t after = 0;
  const auto parsed = std::from_chars(last.data(), last.data() + last.size(), after);
  if (!last.empty() && (parsed.ec != std::errc() || *parsed.ptr != '\0' || after > INT64_MAX))
    throw InputError("Last-Event-ID must be the id of an event");
  if (!runtime_.saved_run(request_id)) return no_such_run(request_id);
  // Relaxed, in both: the count guards no data.
  const std::size_t others = streams_.fetch_add(1, std::memory_order_relaxed);
  const std::shared_ptr<void> counted(nullptr,
                                      [this](void* /*nothing*/) { streams_.fetch_sub(1, std::memory_order_relaxed); });
  if (others >= flags_.connections / 2)
    return Reply::error(429, "too many streams of events are open; try again later");
  const auto stream = [this, request_id, after, counted](const Reply::Send& send) {
    send_events(runtime_, request_id, after, [this] { return is_stopping(); }, send);
  };
  return {.type = "text/event-stream", .stream = stream};
}

}  // namespace cellflow::detail
