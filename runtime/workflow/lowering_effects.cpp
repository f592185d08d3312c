// The members of Lowering for nodes that do something outside the workflow: call, exec and worker.
#include "runtime/calls/exec.hpp"
#include "runtime/calls/process.hpp"
#include "runtime/calls/worker_pool.hpp"
#include "runtime/expression/operators.hpp"
#include "runtime/workflow/lowering.hpp"
#include "runtime/workflow/spec_reading.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {

struct FunctionsAccess {
  static const auto& entries(const Functions& functions) noexcept { return functions.entries_; }
};

namespace {

// A string as it is, and anything else as JSON.
void append_text(std::string& out, const Value& value) {
  if (value.is_null()) throw Error("null has no text to give to a program");
  cel::is_string(value) ? static_cast<void>(out += value.as_string()) : JsonWriter::exact(out).value(value);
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

std::string fill(const cel::Terms& parts, cel::Scope& scope) {
  std::string text;
  for (const cel::TermPointer& part : parts) append_text(text, part->value(scope));
  return text;
}

}  // namespace

// `request` makes a Value of all that the effect depends on, and `perform` has the effect.
template <class Request, class Perform>
Node Lowering::effect(const NodeSpec& spec, Binder& binder, Request request, Perform perform) {
  has_effects_ = true;
  const std::size_t record = steps_ ? binder.add_argument(record_) : 0;
  auto run = [request = std::move(request), perform = std::move(perform), steps = steps_, record,
              tags = spec.kind != NodeSpec::Kind::exec](cel::Scope& scope) {
    const Value asked = request(scope);
    const auto act = [&] { return perform(asked, *scope.context); };
    Value result = steps ? steps->once(scope.arguments[record].in(scope.levels), *scope.context, asked, act) : act();
    return tags ? take_tags(std::move(result), *scope.context, &asked) : result;
  };
  return function_node(spec, binder, function_of(std::move(run)));
}

Node Lowering::call(const NodeSpec& spec, const NameScope& scope) {
  const auto& functions = FunctionsAccess::entries(functions_);
  const auto found = functions.find(spec.target.text);
  if (found == functions.end()) {
    std::vector<std::string> names;
    names.reserve(functions.size());
    for (const auto& function : functions) names.push_back(function.first);
    spec.target.where.fail(
        "unknown function " + in_quotes(spec.target.text) + " in node " + in_quotes(spec.name.text) +
        (names.empty() ? "; none is registered, so load one with --plugin" : advice(spec.target.text, names)));
  }
  Binder names = binder(scope);
  auto request = [with = compile(spec.with, names, "with")](cel::Scope& values) { return evaluate(with, values); };
  const auto perform = [function = found->second.call](const Value& with, NodeContext& context) {
    return function(context, with.as_map()).plain();
  };
  const Node node = effect(spec, names, std::move(request), perform);
  waits_ = waits_ || found->second.blocking;
  return found->second.blocking ? node.blocking() : node;
}

Node Lowering::limit_processes(const NodeSpec& spec, const Node& node) {
  if (spec.command[0].size() == 1 && !program_exists(spec.target.text))
    warnings_.push_back(spec.target.where.says(
        "warning: the program " + in_quotes(spec.target.text) + " is not found" +
        (spec.target.text.find(' ') != std::string::npos ? "; give each argument as an item of the list" : "")));
  waits_ = true;
  ValueGraph::SharedLimit& limit = processes_[&spec].limit;
  if (!limit) {
    limit = ValueGraph::make_limit(spec.concurrency);
    process_limits_.push_back(spec.concurrency);
  }
  ValueGraph::set_limit(node, limit);
  return node.blocking();
}

// Its request is the standard input or null, and then the command.
Node Lowering::exec(const NodeSpec& spec, const NameScope& scope) {
  Binder names = binder(scope);
  std::vector<cel::Terms> command;
  command.reserve(spec.command.size());
  for (const Template& argument : spec.command) command.push_back(compile_template(argument, names));
  cel::Terms input;
  if (spec.expression) input.push_back(names.compile(*spec.expression, "stdin").term);
  if (spec.input_template) input = compile_template(*spec.input_template, names);

  auto request = [command = std::move(command), input = std::move(input),
                  whole = spec.expression.has_value()](cel::Scope& values) {
    List asked(1);
    if (!input.empty()) {
      const Value text = whole ? input[0]->value(values) : Value(fill(input, values));
      std::string json;
      if (!cel::is_string(text)) JsonWriter::exact(json).value(text);
      asked[0] = json.empty() ? text : Value(json + '\n');
    }
    for (const cel::Terms& argument : command) asked.emplace_back(fill(argument, values));
    return asked;
  };
  const auto perform = [parse = spec.parse](const Value& asked, NodeContext& context) {
    std::vector<std::string> arguments;
    for (const Value& argument : std::span(asked.as_list()).subspan(1)) arguments.emplace_back(argument.as_string());
    return execute(arguments, asked.as_list()[0].as<std::optional<std::string>>(), parse, context.stop_token());
  };
  return limit_processes(spec, effect(spec, names, std::move(request), perform));
}

Node Lowering::worker(const NodeSpec& spec, const NameScope& scope) {
  Binder names = binder(scope);
  std::vector<std::string> command;
  for (const Template& argument : spec.command) {
    const cel::Terms parts = compile_template(argument, names);
    if (!names.arguments().empty())
      spec.target.where.fail("a worker serves many records, so its command can use only params; pass data in \"with\"");
    try {
      cel::Scope constants(nullptr, nullptr, nullptr);
      command.push_back(fill(parts, constants));
    } catch (const Error& error) {
      spec.target.where.fail(std::string("the worker's command: ") + error.what());
    }
  }
  auto request = [with = compile(spec.with, names, "with")](cel::Scope& values) { return evaluate(with, values); };
  std::shared_ptr<WorkerPool>& workers = processes_[&spec].workers;
  if (!workers) workers = std::make_shared<WorkerPool>(std::move(command));
  const auto perform = [pool = workers](const Value& with, NodeContext& context) {
    return pool->ask(with, context.stop_token());
  };
  return limit_processes(spec, effect(spec, names, std::move(request), perform));
}

}  // namespace cellflow::detail
