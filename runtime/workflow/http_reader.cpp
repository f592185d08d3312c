// The part of call_reader.hpp that reads an http node.
#include <re2/re2.h>

#include <algorithm>
#include <chrono>
#include <string>

#include "runtime/text/text_fields.hpp"
#include "runtime/workflow/call_reader.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

constexpr std::size_t default_concurrency = 8;
constexpr std::chrono::minutes default_timeout{10};

std::string read_method(const Yaml::Pointer& yaml, bool has_body) {
  if (!yaml) return has_body ? "POST" : "GET";
  const std::vector<std::string> methods{"GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"};
  const auto found = std::ranges::find(methods, in_lower_case(yaml->text), in_lower_case);
  const std::string& method = found != methods.end() ? *found : methods[choice_of(*yaml, "method", methods)];
  if (has_body && method == "HEAD") yaml->where.fail("a HEAD request has no body");
  return method;
}

StatusRange status_range_of(const Yaml& yaml) {
  if (!RE2::FullMatch(yaml.text, R"([2-5](\d\d|xx))")) yaml.where.fail("accept takes statuses, as in [2xx, 404]");
  if (!yaml.text.ends_with("xx")) return {std::stoi(yaml.text), std::stoi(yaml.text)};
  const std::int64_t first = std::int64_t{100} * (yaml.text[0] - '0');
  return {first, first + 99};
}

void read_hosts(const Yaml::Pointer& yaml, HttpSpec& http) {
  http.takes_any_host = yaml && yaml->kind == Yaml::Kind::scalar && yaml->text == "any";
  if (http.takes_any_host) return;
  for (const Yaml::Pointer& host : one_or_more(yaml, "hosts")) {
    if (host->text == "any" || !RE2::FullMatch(host->text, R"(([\pL\pN._-]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?)"))
      host->where.fail("hosts takes a list of whole names, as in [example.com, \"localhost:8000\"], or else \"any\"");
    http.settings.hosts.push_back(in_lower_case(host->text));
  }
}

void read_headers(const Yaml::Pointer& yaml, HttpSpec& http) {
  http.headers = read_named_templates(yaml, "headers", "[-A-Za-z0-9!#$%&'*+.^_`|~]+", "letters, digits and -");
  for (const NamedTemplate& header : http.headers) {
    const std::string name = in_lower_case(header.name.text);
    if (name == "content-length" || name == "transfer-encoding")
      header.name.where.fail("the header " + in_quotes(header.name.text) + " follows from the body, so leave it out");
  }
}

void read_body(const Section& section, HttpSpec& http) {
  const Yaml::Pointer json = section["json"];
  if (json && section["body"]) json->where.fail("a request has either \"json\" or \"body\"");
  if (json && json->kind == Yaml::Kind::map) {
    http.json = assignments_of(json, "json", false);
  } else if (json) {
    http.json = expression_of(json);
  }
  http.body = read_input_text(section["body"]);
}

bool uses_name(const Expression& expression, const std::string& name) {
  return std::ranges::count(cel::free_names(expression.syntax), name, &cel::NameUse::name) != 0;
}

// With `batch`, a request is made of `items` and not of any one record.
void read_items(const CallSource& source, HttpSpec& http) {
  const Yaml::Pointer with = source.section["with"];
  if (!http.options.batch) {
    if (with)
      with->where.fail("an http node has \"with\" only for a batch; its other keys can use the record's values");
    return;
  }
  if (source.with.empty()) http.where.fail("an http node with a batch needs \"with\", which makes each record's item");
  http.with = source.with;
  bool uses_items = false;
  for (const Expression* expression : http.request_expressions()) {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): it is a part of `http`
    const_cast<Expression*>(expression)->locals = {"items"};
    if (uses_name(*expression, "items")) uses_items = true;
  }
  if (!uses_items) http.where.fail("the request of a batch must use \"items\", the list of its records' \"with\" maps");
  for (const char* key : {"http", "query", "headers", "json", "body", "yield"}) {
    const std::string_view name = key;
    const Yaml::Pointer value = source.section[key];
    if (value) http.spelling += key + canonical_yaml(*value, name == "query" || name == "json" || name == "yield");
  }
}

}  // namespace

void read_call(HttpSpec& http, const CallSource& source) {
  const Section& section = source.section;
  http.where = source.kind_value->where;
  if (source.kind_value->kind != Yaml::Kind::scalar) http.where.fail("http takes a URL; put it in double quotes");
  http.url = template_of(source.kind_value);
  http.query = assignments_of(section["query"], "query", false);
  read_headers(section["headers"], http);
  read_body(section, http);
  http.settings.method = read_method(section["method"], section["json"] || section["body"]);
  if (const auto parse = section["parse"])
    http.settings.parse = static_cast<OutputParse>(choice_of(*parse, "parse", words_of_choice("parse")));
  if (section["accept"]) http.settings.accepted.clear();
  for (const Yaml::Pointer& status : one_or_more(section["accept"], "accept"))
    http.settings.accepted.push_back(status_range_of(*status));
  read_hosts(section["hosts"], http);

  std::vector<std::string> locals{"response", "status", "response_headers"};
  if (section["batch"]) locals.emplace_back("items");
  http.options = read_call_options(source, locals);
  if (http.options.concurrency == 0) http.options.concurrency = default_concurrency;
  http.yield = optional_expression(section["yield"]);
  if (http.yield) http.yield->locals = locals;
  read_items(source, http);

  const auto reads_headers = [](const Assignment& entry) { return uses_name(entry.value, "response_headers"); };
  http.settings.keeps_headers = (http.yield && uses_name(*http.yield, "response_headers")) ||
                                std::ranges::any_of(http.options.usage, reads_headers);
  source.policies.retries_only_transient = true;
  if (!source.policies.timeout) source.policies.timeout = default_timeout;
}

}  // namespace cellflow::detail
