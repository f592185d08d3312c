// The members of Lowering for nodes that do something outside the workflow: call, exec and worker.
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "runtime/calls/exec.hpp"
#include "runtime/calls/process.hpp"
#include "runtime/calls/worker_pool.hpp"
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

// Declares a node that has an effect. `request` makes one Value of all that the effect depends on, and `perform` has
// the effect for that Value, unless the call's answer is already saved. With `takes_tags`, the `$tags` key of an answer
// moves to the run's tags.
template <class Request, class Perform>
Node Lowering::effect(const NodeSpec& spec, Binder& binder, bool takes_tags, Request request, Perform perform) {
  has_effects_ = true;
  const std::size_t record = saved_calls_ ? binder.add_argument(record_) : 0;
  auto run = [request = std::move(request), perform = std::move(perform), saved_calls = saved_calls_, record,
              takes_tags](cel::Scope& scope) {
    const Value asked = request(scope);
    const auto act = [&] { return perform(asked, *scope.context); };
    Value result =
        saved_calls ? saved_calls->once(scope.arguments[record].in(scope.levels), *scope.context, asked, act) : act();
    return takes_tags ? take_tags(std::move(result), *scope.context, &asked) : result;
  };
  return function_node(spec, binder, function_of(std::move(run)));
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
  const Node node = effect(spec, names, /*takes_tags=*/true, std::move(request), perform);
  if (found->second.blocking) {
    waits_ = true;
    node.blocking();
  }
  return {.variable = node};
}

// Makes the node blocking, and limits how many of its processes run at once. Also warns if its program is missing.
void Lowering::limit_processes(const CommandSpec& command, const Node& node) {
  if (command.arguments[0].size() == 1 && !program_exists(command.program.text))
    warnings_.push_back(command.program.where.says(
        "warning: the program " + in_quotes(command.program.text) + " is not found" +
        (command.program.text.find(' ') != std::string::npos ? "; give each argument as an item of the list" : "")));
  waits_ = true;
  ValueGraph::SharedLimit& limit = processes_[&command].limit;
  if (!limit) {
    limit = ValueGraph::make_limit(command.concurrency);
    process_limits_.push_back(command.concurrency);
  }
  ValueGraph::set_limit(node, limit);
  node.blocking();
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
  const auto perform = [parse = exec.parse](const Value& asked, NodeContext& context) {
    std::vector<std::string> arguments;
    for (const Value& argument : std::span(asked.as_list()).subspan(1)) arguments.emplace_back(argument.as_string());
    return execute(arguments, asked.as_list()[0].as<std::optional<std::string>>(), parse, context.stop_token());
  };
  const Node node = effect(spec, names, /*takes_tags=*/false, std::move(request), perform);
  limit_processes(exec.command, node);
  return {.variable = node};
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
  std::shared_ptr<WorkerPool>& workers = processes_[&worker.command].workers;
  if (!workers) workers = std::make_shared<WorkerPool>(std::move(command));
  const auto perform = [pool = workers](const Value& with, NodeContext& context) {
    return pool->ask(with, context.stop_token());
  };
  const Node node = effect(spec, names, /*takes_tags=*/true, std::move(request), perform);
  limit_processes(worker.command, node);
  return {.variable = node};
}

}  // namespace cellflow::detail
