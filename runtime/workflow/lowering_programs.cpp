// The members of Lowering for the nodes that call a function or a program: call, exec, worker and python.
#include <algorithm>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "page.hpp"
#include "runtime/calls/exec.hpp"
#include "runtime/calls/pending_call.hpp"
#include "runtime/calls/spawn.hpp"
#include "runtime/calls/worker.hpp"
#include "runtime/expression/operators.hpp"
#include "runtime/graph/value_graph.hpp"
#include "runtime/workflow/lowering.hpp"
#include "runtime/workflow/text_terms.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {

// Lets the lowering look up the registered functions, which are private to users.
struct FunctionsAccess {
  static const auto& entries(const Functions& functions) noexcept { return functions.entries_; }
};

namespace {

std::map<std::string, std::string> revealed(const Map& environment, const Secrets& secrets) {
  std::map<std::string, std::string> variables;
  for (const auto& [name, text] : environment) variables.emplace(name, secrets.reveal(text));
  return variables;
}

// The request of an exec node is a list: the standard input or null, the words of the command, and then the map of its
// `env` if it has one.
class ExecTerms {
 public:
  ExecTerms(const ExecSpec& exec, Binder& binder)
      : words_(compile_words(exec.command, binder)),
        input_(exec.input, binder, std::holds_alternative<Expression>(exec.input) ? "stdin" : ""),
        environment_(exec.command.environment, binder, "env") {}

  Value request(cel::Scope& scope) const {
    List asked{input_.evaluate(scope).text};
    for (const TextTerm& word : words_) asked.push_back(word.evaluate(scope));
    if (!environment_.empty()) asked.emplace_back(environment_.evaluate(scope));
    return asked;
  }

  static ExecRequest read(const Value& asked, OutputParse parse, const Secrets& secrets) {
    ExecRequest run{.command = {}, .input = asked.at(0).as<std::optional<std::string>>(), .parse = parse};
    for (const Value& part : std::span(asked.as_list()).subspan(1)) {
      if (cel::is_map(part)) {
        run.command.environment = revealed(part.as_map(), secrets);
      } else {
        run.command.words.emplace_back(part.as_string());
      }
    }
    return run;
  }

 private:
  static std::vector<TextTerm> compile_words(const CommandSpec& command, Binder& binder) {
    std::vector<TextTerm> words;
    words.reserve(command.arguments.size());
    for (const Template& argument : command.arguments) words.emplace_back(argument, binder);
    return words;
  }

  std::vector<TextTerm> words_;
  InputTerm input_;
  NamedTextTerms environment_;
};

// The command of a long-lived process, whose environment still has placeholders for secrets.
struct FixedCommand {
  FixedCommand(const CommandSpec& command, Binder& binder) {
    const auto check_constant = [&](const Where& where, const char* part) {
      if (!binder.arguments().empty())
        where.fail(std::string("a worker serves many records, so its ") + part + R"(; pass data in "with")");
    };
    cel::Scope constants(nullptr, nullptr, nullptr);
    try {
      for (const Template& argument : command.arguments) {
        const TextTerm word(argument, binder);
        check_constant(command.program.where, "command can use only params");
        words.emplace_back(word.evaluate(constants).as_string());
      }
      const NamedTextTerms variables(command.environment, binder, "env");
      if (!variables.empty()) check_constant(command.environment[0].name.where, "env can use only params and secrets");
      environment = variables.evaluate(constants);
    } catch (const WorkflowError&) {
      throw;
    } catch (const Error& error) {
      command.program.where.fail(std::string("the worker's command: ") + error.what());
    }
  }

  Command to_run(const CallServices& calls) const {
    Command command{.words = words};
    if (calls.settings.reads_secrets) command.environment = revealed(environment, *calls.secrets);
    return command;
  }

  // A program that has moved along with its workflow is still the same.
  List words_without(const std::string& folder) const {
    List plain;
    for (std::string word : words) {
      if (const std::size_t at = word.find(folder); at != std::string::npos) word.replace(at, folder.size(), 1, '\0');
      plain.emplace_back(word);
    }
    return plain;
  }

  std::vector<std::string> words;
  Map environment;
};

}  // namespace

Binding Lowering::lower(const CallSpec& call, const NodeSpec& spec, const NameScope& scope) {
  const auto& functions = FunctionsAccess::entries(functions_);
  const auto found = functions.find(call.function.text);
  if (found == functions.end()) {
    std::vector<std::string> names;
    names.reserve(functions.size());
    for (const auto& function : functions) names.push_back(function.first);
    call.function.where.fail(
        "unknown function " + in_quotes(call.function.text) + " in node " + in_quotes(spec.name.text) +
        (names.empty() ? "; none is registered, so load one with --plugin" : advice(call.function.text, names)));
  }
  const CallOptionsSpec& options = call.options;
  const auto* const list_call = found->second.call.target<ListCall>();
  if ((list_call != nullptr) != options.batch.has_value()) {
    call.function.where.fail("the function " + in_quotes(call.function.text) +
                             (options.batch ? " takes a Map, and for a batch it must take a List of them"
                                            : " takes a List, so its node needs \"batch\""));
  }
  PerformCall perform = [function = found->second.call](const Value& with, NodeContext& context) {
    return function(context, without_objects(with).as_map()).plain();
  };
  if (list_call != nullptr) {
    perform = [function = list_call->function](const Value& items, NodeContext& context) {
      return function(context, without_objects(items).as_list()).plain();
    };
  }
  Binder names = binder(scope);
  CallNode made{.request = function_of_with(compile(call.with, names, "with")), .takes_tags = true};
  complete_call(made, options, names, List{options.workflow, call.function.text});

  if (options.batch || options.cache || options.rate_limit) {
    // After a stop request the function may have left its answer incomplete.
    const auto start = [perform](const Value& request, const std::shared_ptr<PendingCall>& pending) {
      Value answer = perform(request, pending->node_context());
      if (!pending->flight().starts_over_if_first_is_stopped()) pending->answer(std::move(answer));
    };
    const std::size_t concurrency = found->second.blocking ? SIZE_MAX : 0;
    return {.variable =
                async_call_node(spec, options, names, {std::move(made), start, CallWidth::Holds::thread, concurrency})};
  }
  const Node node = function_node(spec, names, function_of_call(std::move(made), std::move(perform)));
  if (spec.policies.retries != 0 && calls_->settings.most_retrying != SIZE_MAX)
    ValueGraph::set_limit(node, ValueGraph::make_limit(SIZE_MAX, calls_->settings.most_retrying));
  if (found->second.blocking) {
    waits_ = true;
    node.blocking();
  }
  return {.variable = node};
}

// Says which file a node is in, in a way that stays the same when the whole workflow is moved.
Value Lowering::home_of(const CallOptionsSpec& options) const {
  return List{options.workflow, std::filesystem::path(options.folder).lexically_relative(top_folder_).string()};
}

void Lowering::warn_of_missing_program(const CommandSpec& command) {
  const auto is_path = [](const NamedTemplate& variable) { return variable.name.text == "PATH"; };
  if (command.arguments[0].size() != 1 || std::ranges::any_of(command.environment, is_path)) return;
  if (program_exists(command.program.text)) return;
  warnings_.push_back(command.program.where.says(
      "warning: the program " + in_quotes(command.program.text) + " is not found" +
      (command.program.text.find(' ') != std::string::npos ? "; give each argument as an item of the list" : "")));
}

Binding Lowering::lower(const ExecSpec& exec, const NodeSpec& spec, const NameScope& scope) {
  Binder names = binder(scope);
  const auto terms = std::make_shared<const ExecTerms>(exec, names);
  CallNode made{.request = [terms](cel::Scope& values) { return terms->request(values); }};
  complete_call(made, exec.options, names, List{exec.options.workflow, static_cast<int>(exec.parse)});
  const auto start = [calls = calls_, parse = exec.parse](const Value& asked,
                                                          const std::shared_ptr<PendingCall>& call) {
    calls->supervisor.execute(ExecTerms::read(asked, parse, *calls->secrets), call);
  };
  warn_of_missing_program(exec.command);
  return {.variable = async_call_node(spec, exec.options, names,
                                      {std::move(made), start, CallWidth::Holds::process, exec.options.concurrency})};
}

Node Lowering::worker_node(const NodeSpec& spec, const CallOptionsSpec& options, Binder& binder,
                           const Assignments& with, WorkerProgram program, const Value& identity) {
  std::shared_ptr<const WorkerProgram>& shared = shared_by_copies(options).worker;
  program.source = current_->id.substr(1);
  if (!shared) shared = std::make_shared<const WorkerProgram>(std::move(program));
  CallNode made{
      .request = function_of_with(compile(with, binder, "with")), .takes_tags = true, .source = shared->source};
  complete_call(made, options, binder, identity);
  const auto start = [calls = calls_, shared](const Value& request, const std::shared_ptr<PendingCall>& call) {
    calls->supervisor.ask(shared, request, call);
  };
  return async_call_node(spec, options, binder,
                         {std::move(made), start, CallWidth::Holds::process, options.concurrency});
}

Binding Lowering::lower(const WorkerSpec& worker, const NodeSpec& spec, const NameScope& scope) {
  Binder names = binder(scope);
  const FixedCommand command(worker.command, names);
  WorkerProgram program{.label = "the worker " + command.words[0],
                        .command = command.to_run(*calls_),
                        .protocol = worker.has_ids ? WorkerProgram::Protocol::ids : WorkerProgram::Protocol::in_order,
                        .startup_timeout = worker.startup_timeout,
                        .source = ""};
  const List identity{home_of(worker.options), command.words_without(worker.options.folder), command.environment};
  const Node node = worker_node(spec, worker.options, names, worker.with, std::move(program), identity);
  warn_of_missing_program(worker.command);
  return {.variable = node};
}

Binding Lowering::lower(const PythonSpec& python, const NodeSpec& spec, const NameScope& scope) {
  Binder names = binder(scope);
  const FixedCommand command(python.command, names);
  WorkerProgram program{.label = "the Python function " + python.target,
                        .command = command.to_run(*calls_),
                        .protocol = WorkerProgram::Protocol::python,
                        .startup_timeout = python.startup_timeout,
                        .source = ""};
  program.command.words.insert(program.command.words.end(), {"-c", page::python_host_py, python.path, python.function,
                                                             python.options.batch ? "batch" : "one"});
  const List identity{home_of(python.options), command.words_without(python.options.folder), python.target,
                      command.environment};
  warn_of_missing_program(python.command);
  return {.variable = worker_node(spec, python.options, names, python.with, std::move(program), identity)};
}

}  // namespace cellflow::detail
