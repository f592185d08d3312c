// The members of Lowering for nodes that do something outside the workflow: call, exec and worker.
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "runtime/calls/exec.hpp"
#include "runtime/calls/spawn.hpp"
#include "runtime/calls/worker.hpp"
#include "runtime/expression/operators.hpp"
#include "runtime/graph/value_graph.hpp"
#include "runtime/workflow/lowering.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {

// Lets the lowering look up the registered functions, which are private to users.
struct FunctionsAccess {
  static const auto& entries(const Functions& functions) noexcept { return functions.entries_; }
};

namespace {

// Appends a string unchanged, and any other value as JSON.
void append_text(std::string& out, const Value& value) {
  if (value.is_null()) throw Error("null has no text to give to a program");
  if (cel::is_string(value)) {
    out += value.as_string();
  } else {
    JsonWriter::exact(out).value(value);
  }
}

cel::Terms compile_template(const Template& text, Binder& binder) {
  cel::Terms parts;
  for (const auto& part : text) {
    const auto* expression = std::get_if<Expression>(&part);
    parts.push_back(expression != nullptr ? binder.compile(*expression).term
                                          : cel::make_constant(std::get<std::string>(part)));
  }
  return parts;
}

// Evaluates the parts of a template, and joins their texts.
std::string fill(const cel::Terms& parts, cel::Scope& scope) {
  std::string text;
  for (const cel::TermPointer& part : parts) append_text(text, part->value(scope));
  return text;
}

}  // namespace

template <class Request>
Effect Lowering::make_effect(Binder& binder, Request request, bool takes_tags, std::string source) {
  has_effects_ = true;
  // Compiled expressions cannot be copied, as a std::function must be.
  const auto shared = std::make_shared<const Request>(std::move(request));
  return {.request = [shared](cel::Scope& scope) -> Value { return (*shared)(scope); },
          .takes_tags = takes_tags,
          .saved_calls = saved_calls_,
          .record_argument = saved_calls_ ? binder.add_argument(record_) : 0,
          .source = std::move(source)};
}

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
  Binder names = binder(scope);
  auto request = [with = compile(call.with, names, "with")](cel::Scope& values) { return evaluate(with, values); };
  const auto perform = [function = found->second.call](const Value& with, NodeContext& context) {
    return function(context, with.as_map()).plain();
  };
  Effect effect = make_effect(names, std::move(request), /*takes_tags=*/true);
  const Node node = function_node(spec, names, function_of_effect(std::move(effect), perform));
  if (spec.policies.retries != 0 && calls_.most_retrying != SIZE_MAX)
    ValueGraph::set_limit(node, ValueGraph::make_limit(SIZE_MAX, calls_.most_retrying));
  if (found->second.blocking) {
    waits_ = true;
    node.blocking();
  }
  return {.variable = node};
}

// Declares an exec or worker node, and limits how many of its processes run at once. Warns if its program is missing.
Node Lowering::program_node(const NodeSpec& spec, const CommandSpec& command, const Binder& binder, Effect effect,
                            Effect::Start start) {
  Node node = function_node(spec, binder, async_function_of_effect(std::move(effect), std::move(start)));
  if (command.arguments[0].size() == 1 && !program_exists(command.program.text))
    warnings_.push_back(command.program.where.says(
        "warning: the program " + in_quotes(command.program.text) + " is not found" +
        (command.program.text.find(' ') != std::string::npos ? "; give each argument as an item of the list" : "")));
  waits_ = true;
  ValueGraph::SharedLimit& limit = processes_[&command].limit;
  if (!limit) {
    limit = ValueGraph::make_limit(command.concurrency, calls_.most_retrying);
    process_limits_.push_back(command.concurrency);
  }
  ValueGraph::set_limit(node, limit);
  ValueGraph::make_asynchronous(node);
  return node;
}

// The request of an exec node is a list: the standard input or null, and then the words of the command.
Binding Lowering::lower(const ExecSpec& exec, const NodeSpec& spec, const NameScope& scope) {
  Binder names = binder(scope);
  std::vector<cel::Terms> command;
  command.reserve(exec.command.arguments.size());
  for (const Template& argument : exec.command.arguments) command.push_back(compile_template(argument, names));
  cel::Terms input;
  const auto* input_expression = std::get_if<Expression>(&exec.input);
  if (input_expression != nullptr) input.push_back(names.compile(*input_expression, "stdin").term);
  if (const auto* text = std::get_if<Template>(&exec.input)) input = compile_template(*text, names);

  auto request = [command = std::move(command), input = std::move(input),
                  is_expression = input_expression != nullptr](cel::Scope& values) {
    List asked(1);
    if (!input.empty()) {
      const Value text = is_expression ? input[0]->value(values) : Value(fill(input, values));
      std::string json;
      if (!cel::is_string(text)) JsonWriter::exact(json).value(text);
      asked[0] = json.empty() ? text : Value(json + '\n');
    }
    for (const cel::Terms& argument : command) asked.emplace_back(fill(argument, values));
    return asked;
  };
  const auto start = [supervisor = calls_.supervisor, parse = exec.parse](const Value& asked,
                                                                          std::shared_ptr<PendingCall> call) {
    ExecRequest run{.command = {}, .input = asked.at(0).as<std::optional<std::string>>(), .parse = parse};
    for (const Value& argument : std::span(asked.as_list()).subspan(1)) run.command.emplace_back(argument.as_string());
    supervisor->execute(std::move(run), std::move(call));
  };
  Effect effect = make_effect(names, std::move(request), /*takes_tags=*/false);
  return {.variable = program_node(spec, exec.command, names, std::move(effect), start)};
}

Binding Lowering::lower(const WorkerSpec& worker, const NodeSpec& spec, const NameScope& scope) {
  Binder names = binder(scope);
  std::vector<std::string> command;
  for (const Template& argument : worker.command.arguments) {
    const cel::Terms parts = compile_template(argument, names);
    if (!names.arguments().empty())
      worker.command.program.where.fail(
          "a worker serves many records, so its command can use only params; pass data in \"with\"");
    try {
      cel::Scope constants(nullptr, nullptr, nullptr);
      command.push_back(fill(parts, constants));
    } catch (const Error& error) {
      worker.command.program.where.fail(std::string("the worker's command: ") + error.what());
    }
  }
  auto request = [with = compile(worker.with, names, "with")](cel::Scope& values) { return evaluate(with, values); };
  std::shared_ptr<const WorkerProgram>& program = processes_[&worker.command].worker;
  if (!program) {
    program = std::make_shared<const WorkerProgram>(
        WorkerProgram{.command = std::move(command), .startup = worker.startup, .source = current_->id.substr(1)});
  }
  const auto start = [supervisor = calls_.supervisor, program](const Value& with, std::shared_ptr<PendingCall> call) {
    supervisor->ask(program, with, std::move(call));
  };
  Effect effect = make_effect(names, std::move(request), /*takes_tags=*/true, program->source);
  return {.variable = program_node(spec, worker.command, names, std::move(effect), start)};
}

}  // namespace cellflow::detail
