// The member of Lowering for http nodes.
#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/calls/http_request.hpp"
#include "runtime/calls/pending_call.hpp"
#include "runtime/calls/url.hpp"
#include "runtime/expression/operators.hpp"
#include "runtime/requests/rate_limiter.hpp"
#include "runtime/text/text_fields.hpp"
#include "runtime/workflow/lowering.hpp"
#include "runtime/workflow/text_terms.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

// Whether an expression reads nothing but params.
bool is_fixed(const Expression& expression, const NameScope& scope) {
  const auto is_param = [&](const cel::NameUse& use) {
    const Binding* binding = scope.find(use.name);
    return binding != nullptr && binding->constant && std::ranges::count(expression.locals, use.name) == 0;
  };
  return std::ranges::all_of(cel::free_names(expression.syntax), is_param);
}

// A compiled URL. What the file or a param says goes in as it is, and a record's data goes in as data.
class UrlTerm {
 public:
  UrlTerm(const HttpSpec& http, Binder& binder) {
    try {
      for (const auto& part : http.url) add(part, binder);
      check_start(http);
    } catch (const WorkflowError&) {
      throw;
    } catch (const Error& error) {
      http.where.fail(error.what());
    }
  }

  bool has_host_from_data() const noexcept { return has_host_from_data_; }

  std::string evaluate(cel::Scope& scope) const {
    UrlBuilder url;
    for (const auto& part : parts_) {
      if (const auto* term = std::get_if<cel::TermPointer>(&part)) {
        url.add_data(text_to_send((*term)->value(scope), label));
      } else {
        url.add_as_it_is(std::get<std::string>(part));
      }
    }
    return url.finish();
  }

 private:
  static constexpr const char* label = "the URL";

  void add(const std::variant<std::string, Expression>& part, Binder& binder) {
    const auto* expression = std::get_if<Expression>(&part);
    if (expression == nullptr) {
      parts_.emplace_back(std::get<std::string>(part));
      return;
    }
    cel::TermPointer term = binder.compile(*expression, label).term;
    if (is_fixed(*expression, binder.scope())) {
      cel::Scope constants(nullptr, nullptr, nullptr);
      parts_.emplace_back(text_to_send(term->value(constants), label));
    } else {
      parts_.emplace_back(std::move(term));
    }
  }

  void check_start(const HttpSpec& http) {
    const auto is_fixed_part = [](const auto& part) { return std::holds_alternative<std::string>(part); };
    const auto first_data = std::ranges::find_if_not(parts_, is_fixed_part);
    UrlBuilder start;
    for (auto part = parts_.begin(); part != first_data; ++part) start.add_as_it_is(std::get<std::string>(*part));
    has_host_from_data_ = first_data != parts_.end() && start.is_before_path();
    if (!has_host_from_data_) {
      http.settings.check_host(Url::parse(start.finish()));
    } else if (http.settings.hosts.empty() && !http.takes_any_host) {
      throw Error(
          "a record could choose this URL's host. If it should, list those that it may choose in \"hosts\", or write "
          "\"hosts: any\"; if not, put a / before its value");
    }
  }

  std::vector<std::variant<std::string, cel::TermPointer>> parts_;
  bool has_host_from_data_ = false;
};

// Makes the Value that HttpRequest::from_value() reads.
class RequestTerms {
 public:
  RequestTerms(const HttpSpec& http, Binder& binder)
      : url_(http, binder),
        headers_(http.headers, binder, "headers"),
        body_(http.body, binder, "body"),
        settings_(http.settings) {
    for (const auto& [name, expression] : http.query) {
      const std::string label = "query." + name.text;
      if (TextTerm::has_secret(expression, binder)) {
        query_.emplace_back(name.text, TextTerm({expression}, binder, label, TextTerm::Secrets::allowed));
      } else {
        query_.emplace_back(name.text, binder.compile(expression, label).term);
      }
    }
    if (const auto* json = std::get_if<Expression>(&http.json)) json_ = binder.compile(*json, "json").term;
    if (const auto* entries = std::get_if<Assignments>(&http.json)) {
      json_entries_.emplace();
      for (const auto& [name, expression] : *entries)
        json_entries_->emplace_back(name.text, binder.compile(expression, "json." + name.text));
    }
  }

  // Whatever is wrong with a record's request is found here, before it counts against any limit.
  Value evaluate(cel::Scope& scope) const {
    const std::string url = url_.evaluate(scope);
    if (url_.has_host_from_data()) settings_.check_host(Url::parse(url));
    const InputTerm::Input body = evaluate_body(scope);
    return List{url, evaluate_query(scope), evaluate_headers(scope, body), body.text};
  }

 private:
  // A null is left out, and a list repeats its name.
  List evaluate_query(cel::Scope& scope) const {
    List pairs;
    for (const auto& [name, term] : query_) {
      if (const auto* with_secret = std::get_if<TextTerm>(&term)) {
        pairs.emplace_back(List{name, with_secret->evaluate(scope)});
        continue;
      }
      const Value value = std::get<cel::TermPointer>(term)->value(scope);
      for (const Value& item : value.kind() == Value::Kind::list ? value.as_list() : List{value}) {
        if (!item.is_null()) pairs.emplace_back(List{name, text_to_send(item, name)});
      }
    }
    return pairs;
  }

  InputTerm::Input evaluate_body(cel::Scope& scope) const {
    if (json_) return {.text = exact_json(json_->value(scope)), .is_json = true};
    if (json_entries_) return {.text = exact_json(detail::evaluate(*json_entries_, scope)), .is_json = true};
    return body_.evaluate(scope);
  }

  List evaluate_headers(cel::Scope& scope, const InputTerm::Input& body) const {
    List pairs;
    bool needs_type = !body.text.is_null();
    for (const auto& [name, text] : headers_.evaluate(scope)) {
      if (cel::is_string(text)) check_header_value(name, text.as_string());
      if (in_lower_case(name) == "content-type") needs_type = false;
      pairs.emplace_back(List{name, text});
    }
    if (needs_type)
      pairs.emplace_back(List{"Content-Type", body.is_json ? "application/json" : "text/plain; charset=utf-8"});
    return pairs;
  }

  UrlTerm url_;
  std::vector<std::pair<std::string, std::variant<cel::TermPointer, TextTerm>>> query_;
  NamedTextTerms headers_;
  cel::TermPointer json_;
  std::optional<NamedTerms> json_entries_;
  InputTerm body_;
  HttpSettings settings_;
};

// With a batch, a record's request is only its item. So all else that shapes the answer belongs to the node's identity.
Value identity_of(const HttpSpec& http, const NameScope& scope) {
  List identity{http.settings.method, static_cast<int>(http.settings.parse)};
  if (!http.options.batch) return identity;
  std::vector<const Expression*> expressions = http.request_expressions();
  if (http.yield) expressions.push_back(&*http.yield);
  identity.emplace_back(http.spelling);
  for (const Expression* expression : expressions) {
    for (const cel::NameUse& use : expression->outside_names()) {
      const Binding& binding = *scope.find(use.name);
      identity.push_back(binding.constant.value_or(binding.secret_variable));
    }
  }
  return identity;
}

}  // namespace

Binding Lowering::lower(const HttpSpec& http, const NodeSpec& spec, const NameScope& scope) {
  const CallOptionsSpec& options = http.options;
  Binder names = binder(scope);
  const auto terms = std::make_shared<const RequestTerms>(http, names);
  const auto has_secret = [&](const Expression* expression) { return TextTerm::has_secret(*expression, names); };
  if (http.takes_any_host && std::ranges::any_of(http.request_expressions(), has_secret))
    warnings_.push_back(http.where.says("warning: with \"hosts: any\", a record can send the secrets to any server"));

  SharedByCopies& shared = shared_by_copies(options);
  if (!shared.limiter) {
    shared.limiter = std::make_shared<RateLimiter>(RateLimitOptions());
    shared.limiter_name = current_->id;
    calls_->limiters[shared.limiter_name] = shared.limiter;
  }
  const auto settings = std::make_shared<HttpSettings>(http.settings);
  settings->limiter = shared.limiter;
  settings->limiter_name = shared.limiter_name;

  CallNode made;
  made.yield = http.yield ? names.compile(*http.yield, "yield").term : cel::make_extra(CallLocals::response);
  made.accepts = [settings](const Value& reply) {
    return settings->accepts(reply.at(CallLocals::status).as<std::int64_t>()) &&
           !(settings->keeps_headers && reply.at(CallLocals::response_headers).is_null());
  };
  if (options.batch) {
    for (const Assignment& entry : options.usage) names.compile(entry.value);
    if (!names.arguments().empty())
      http.where.fail(
          R"(a batch serves many records, so only "with" can use a record's values; use "items" elsewhere)");
    made.request = function_of_with(compile(http.with, names, "with"));
  } else {
    made.request = [terms](cel::Scope& values) { return terms->evaluate(values); };
  }
  complete_call(made, options, names, identity_of(http, scope));

  const auto start = [calls = calls_, terms, settings, gathers = made.gathers](
                         const Value& asked, const std::shared_ptr<PendingCall>& call) {
    CallLocals locals;
    locals.values[CallLocals::items] = asked;
    cel::Scope values(nullptr, nullptr, &call->node_context());
    values.extras = locals.values.data();
    HttpRequest request = HttpRequest::from_value(gathers ? terms->evaluate(values) : asked, settings, *calls->secrets);
    request.records = call->flight().requests().size();
    calls->supervisor.fetch(std::move(request), call);
  };
  return {.variable = async_call_node(spec, options, names,
                                      {std::move(made), start, CallWidth::Holds::connection, options.concurrency})};
}

}  // namespace cellflow::detail
