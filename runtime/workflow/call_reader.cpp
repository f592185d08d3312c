#include "runtime/workflow/call_reader.hpp"

#include <re2/re2.h>

#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <system_error>

#include "runtime/expression/operators.hpp"
#include "runtime/text/time_setting.hpp"
#include "state/encoding/binary.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

constexpr const char* variable_form = "[A-Za-z_][A-Za-z0-9_]*";

Rate rate_of(const Yaml& yaml) {
  std::uint64_t count = 0;
  std::string period;
  const bool has_count = RE2::FullMatch(yaml.text, R"((\d{1,15}) ?/ ?(.*))", &count, &period);
  if (RE2::FullMatch(period, "[smhd]")) period = "1" + period;  // 500/m means 500/1m.
  const std::optional<std::chrono::nanoseconds> per = parse_time_setting(period);
  if (!has_count || !per) yaml.where.fail("a rate is a count for each s, m, h or d, such as 500/m or 20/10s");
  if (count == 0 || per->count() == 0) yaml.where.fail("the count and the time of a rate must be above zero");
  return {.count = count, .per = *per};
}

std::vector<Rate> rates_of(const Yaml::Pointer& yaml, const std::string& what) {
  std::vector<Rate> rates;
  for (const Yaml::Pointer& item : one_or_more(yaml, what)) rates.push_back(rate_of(*item));
  return rates;
}

std::optional<CallOptionsSpec::Cache> read_cache(const Yaml& yaml) {
  CallOptionsSpec::Cache cache;
  if (yaml.kind != Yaml::Kind::map) {
    const bool is_on = flag_of(yaml, "cache takes true, false, or a map such as {version: 2, ttl: 7d}");
    return is_on ? std::optional(cache) : std::nullopt;
  }
  const Section section(yaml, "cache", keys_of_part("cache"));
  if (const auto version = section["version"]) cache.version = text_of(*version, "the version");
  if (const auto ttl = section["ttl"]) {
    cache.ttl = duration_of(*ttl, "ttl");
    if (cache.ttl->count() == 0) ttl->where.fail("a ttl must be above zero");
  }
  return cache;
}

CallOptionsSpec::Batch read_batch(const Yaml& yaml) {
  constexpr std::uint64_t largest = 10'000;
  if (yaml.kind != Yaml::Kind::map) return {.size = count_of(yaml, "batch", 1, largest)};
  const Section section(yaml, "batch", keys_of_part("batch"));
  CallOptionsSpec::Batch batch{.size = count_of(*section.need("size"), "size", 1, largest)};
  if (const auto wait = section["wait"]) batch.wait = duration_of(*wait, "wait");
  return batch;
}

RateLimitSpec find_rate_limit(const Yaml& yaml, const WorkflowSpec& workflow) {
  if (yaml.kind != Yaml::Kind::scalar)
    yaml.where.fail("rate_limit takes the name of an entry of \"rate_limits\", at the top of the file");
  std::vector<std::string> names;
  for (const RateLimitSpec& limit : workflow.rate_limits) {
    if (limit.name.text == yaml.text) return limit;
    names.push_back(limit.name.text);
  }
  yaml.where.fail("unknown rate limit " + in_quotes(yaml.text) +
                  (names.empty()
                       ? "; declare it at the top of the file, as in \"rate_limits: {api: {requests: 500/m}}\""
                       : advice(yaml.text, names)));
}

std::vector<NamedTemplate> read_environment(const CallSource& source) {
  return read_named_templates(source.section["env"], "env", variable_form, "letters, digits and _");
}

CommandSpec read_command(const CallSource& source) {
  const Yaml& words = *source.kind_value;
  if (words.items.empty())
    words.where.fail("a command is a list of the program and its arguments, as in [wc, -l]; no shell splits it");
  CommandSpec command;
  for (const Yaml::Pointer& word : words.items) command.arguments.push_back(template_of(word));
  command.program = {text_of(*words.items[0], "the program"), words.items[0]->where};
  command.environment = read_environment(source);
  return command;
}

}  // namespace

std::vector<Yaml::Pointer> one_or_more(const Yaml::Pointer& yaml, const std::string& what) {
  if (!yaml) return {};
  if (yaml->kind != Yaml::Kind::list) return {yaml};
  if (yaml->items.empty()) yaml->where.fail(in_quotes(what) + " needs at least one item");
  return yaml->items;
}

std::vector<SecretSpec> read_secrets(const Yaml::Pointer& yaml) {
  std::vector<SecretSpec> secrets;
  for (const auto& [key, value] : entries_of(yaml, "secrets")) {
    // The value is not shown, since it may be the secret itself.
    if (value->kind != Yaml::Kind::scalar || !RE2::FullMatch(value->text, variable_form))
      key->where.fail("a secret takes the name of an environment variable, as in \"token: API_TOKEN\"");
    secrets.push_back({.name = name_of(*key, "a secret"), .variable = value->text});
  }
  return secrets;
}

std::vector<RateLimitSpec> read_rate_limits(const Yaml::Pointer& yaml) {
  std::vector<RateLimitSpec> limits;
  for (const auto& [key, value] : entries_of(yaml, "rate_limits")) {
    const Name name = name_of(*key, "a rate limit");
    const Section section(*value, "the rate limit " + in_quotes(name.text), keys_of_part("rate_limit"));
    if (!section["requests"] && !section["tokens"]) key->where.fail("a rate limit needs \"requests\" or \"tokens\"");
    limits.push_back({.name = name,
                      .rates = {.requests = rates_of(section["requests"], "requests"),
                                .tokens = rates_of(section["tokens"], "tokens")}});
  }
  return limits;
}

CallOptionsSpec read_call_options(const CallSource& source, const std::vector<std::string>& locals) {
  const Section& section = source.section;
  CallOptionsSpec options;
  if (const auto cache = section["cache"]) options.cache = read_cache(*cache);
  if (const auto batch = section["batch"]) options.batch = read_batch(*batch);
  if (const auto limit = section["rate_limit"]) options.rate_limit = find_rate_limit(*limit, source.workflow);
  if (const auto usage = section["usage"]) {
    const Section checked(*usage, "usage", keys_of_part("usage"));
    options.usage = assignments_of(usage, "usage", false);
    for (Assignment& entry : options.usage) entry.value.locals = locals;
  }
  options.concurrency = source.concurrency;
  options.workflow = source.workflow.name;
  options.folder = source.workflow.folder;
  return options;
}

std::variant<std::monostate, Expression, Template> read_input_text(const Yaml::Pointer& yaml) {
  if (!yaml) return {};
  if (yaml->text.find("${") != std::string::npos) return template_of(yaml);
  return expression_of(yaml);
}

std::vector<NamedTemplate> read_named_templates(const Yaml::Pointer& yaml, const std::string& what, const char* form,
                                                const char* cure) {
  std::vector<NamedTemplate> entries;
  for (const auto& [key, value] : entries_of(yaml, what)) {
    if (!RE2::FullMatch(key->text, form))
      key->where.fail(in_quotes(key->text) + " cannot be a name in " + in_quotes(what) + ", which takes " + cure);
    if (value->kind != Yaml::Kind::scalar)
      value->where.fail("each value of " + in_quotes(what) + " must be text; put it in double quotes");
    entries.push_back({.name = {key->text, key->where}, .text = template_of(value)});
  }
  return entries;
}

void read_call(CallSpec& call, const CallSource& source) {
  call.function = {text_of(*source.kind_value, "the function's name"), source.kind_value->where};
  call.with = source.with;
  call.options = read_call_options(source, {"response"});
}

void read_call(ExecSpec& exec, const CallSource& source) {
  exec.command = read_command(source);
  if (const auto parse = source.section["parse"])
    exec.parse = static_cast<OutputParse>(choice_of(*parse, "parse", words_of_choice("parse")));
  exec.input = read_input_text(source.section["stdin"]);
  exec.options = read_call_options(source, {"response"});
}

void read_call(WorkerSpec& worker, const CallSource& source) {
  worker.command = read_command(source);
  worker.with = source.with;
  if (const auto startup_timeout = source.section["startup_timeout"])
    worker.startup_timeout = duration_of(*startup_timeout, "startup_timeout");
  if (const auto ids = source.section["ids"]) worker.has_ids = flag_of(*ids, "ids takes true or false");
  worker.options = read_call_options(source, {"response"});
}

void read_call(PythonSpec& python, const CallSource& source) {
  const Where& where = source.kind_value->where;
  python.target = source.kind_value->text;
  std::string file;
  if (!RE2::FullMatch(python.target, R"((.+):([\pL_][\pL\pN_]*))", &file, &python.function))
    where.fail("python takes a file and a function in it, as in \"python: clean.py:normalise\"");
  python.path = (std::filesystem::path(source.workflow.folder) / file).lexically_normal().string();
  if (std::error_code ignored; !std::filesystem::is_regular_file(python.path, ignored))
    where.fail("there is no file " + python.path + "; the path starts from the workflow's folder");
  source.workflow.files.push_back(python.path);
  std::ostringstream content;
  content << std::ifstream(python.path).rdbuf();
  source.workflow.scripts.set(file, digest(content.view()));
  // Only Python can tell for sure, but by then earlier nodes may have been paid for.
  if (!RE2::PartialMatch(content.str(),
                         RE2(RE2::QuoteMeta(python.function) + R"(|import +\*|__getattr__|globals\()", RE2::Latin1)))
    where.fail(file + " has no function " + python.function);

  const Yaml::Pointer interpreter = source.section["interpreter"];
  python.command.program =
      interpreter ? Name{text_of(*interpreter, "the interpreter"), interpreter->where} : Name{"python3", where};
  python.command.arguments = {interpreter ? template_of(interpreter) : Template{std::string("python3")}};
  python.command.environment = read_environment(source);
  python.with = source.with;
  if (const auto startup_timeout = source.section["startup_timeout"])
    python.startup_timeout = duration_of(*startup_timeout, "startup_timeout");
  python.options = read_call_options(source, {"response"});
}

}  // namespace cellflow::detail
