// `cellflow show`.
#include <cellflow/detail/json_writer.hpp>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <string>
#include <utility>

#include "runtime/cli/inspect_commands.hpp"
#include "runtime/cli/layout.hpp"
#include "runtime/expression/operators.hpp"
#include "runtime/text/json.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

// A span's metadata, with what the runtime has put there taken out.
struct Metadata {
  bool is_a_fallback = false;
  std::string place;  // of a batch's record
  std::string rest;   // JSON
};

Metadata metadata_of(const Span& span) {
  Metadata metadata;
  if (span.metadata.empty()) return metadata;
  const Value all = parse_json(span.metadata);
  const Value* file = all.as_map().find("input_file");
  const Value* line = all.as_map().find("input_line");
  if (file != nullptr && line != nullptr && cel::is_string(*file))
    metadata.place = std::string(file->as_string()) + ':' + line->to_json();
  Map rest;
  for (const auto& [key, value] : all.as_map()) {
    if (key == "fallback" && span.attempt != 1) {
      metadata.is_a_fallback = true;
    } else if (metadata.place.empty() || (key != "input_file" && key != "input_line")) {
      rest.set(key, value);
    }
  }
  metadata.rest = Value(std::move(rest)).to_json();
  return metadata;
}

void append_children(std::string& out, const SpanTree& tree);

// Appends a span as a JSON object, with the columns of the `spans` view as its keys. Recorded values are JSON already,
// so they are appended as they are.
void append_span(std::string& out, const SpanTree& tree) {
  const Span& span = tree.span;
  JsonWriter(out).value(Map{{"span_id", span.id},
                            {"node", span.node},
                            {"context", span.context.to_string()},
                            {"attempt", span.attempt},
                            {"thread", span.thread},
                            {"start_ns", span.start_ns},
                            {"duration_ns", span.duration_ns},
                            {"status", to_string(span.status)},
                            {"error", or_null(span.error)},
                            {"superseded", span.superseded},
                            {"model", or_null(span.usage.model)},
                            {"prompt_tokens", Value::of(span.usage.prompt_tokens)},
                            {"completion_tokens", Value::of(span.usage.completion_tokens)},
                            {"cost", Value::of(span.usage.cost)}});
  out.pop_back();  // removes the closing brace, so that more keys can follow
  for (const auto& [key, json] :
       {std::pair("inputs", &span.inputs), {"outputs", &span.outputs}, {"metadata", &span.metadata}})
    out.append(",\"").append(key).append("\":").append(json->empty() ? "null" : *json);
  append_children(out, tree);
}

// Appends the keys for a span's children to an open JSON object, and closes the object.
void append_children(std::string& out, const SpanTree& tree) {
  out += ",\"folded_spans\":" + std::to_string(tree.folded_spans) +
         ",\"folded_failures\":" + std::to_string(tree.folded_failures) + ",\"children\":[";
  for (const SpanTree& child : tree.children) {
    if (&child != tree.children.data()) out += ',';
    append_span(out, child);
  }
  out += "]}";
}

// Builds the indented text for a tree of spans, and notes what the tree contains.
class TreePrinter {
 public:
  void children(const SpanTree& tree, const std::string& indent) {
    const Context* context = &tree.span.context;
    for (const SpanTree& child : tree.children) {
      const bool starts_context = child.span.context != *context;
      context = &child.span.context;
      if (starts_context) text += indent + context->to_string() + '\n';
      span(child, tree.span, *context == tree.span.context ? indent : indent + "  ");
    }
    if (tree.folded_spans == 0) return;
    has_folded = true;
    text += indent + "... " + counted(tree.folded_spans, "more span") +
            (tree.folded_failures == 0 ? "" : ", " + count_text(tree.folded_failures) + " failed") + '\n';
  }

  std::string text;
  bool has_folded = false;
  bool has_failures = false;
  bool has_values = false;

 private:
  void span(const SpanTree& tree, const Span& parent, const std::string& indent) {
    const Span& own = tree.span;
    const bool is_inside = own.parent == parent.node && own.node.starts_with(parent.node + '.');
    text += indent + printable(own.node.substr(is_inside ? parent.node.size() + 1 : 0)) + "  " +
            duration_text(own.duration_ns);
    const Metadata metadata = metadata_of(own);
    if (own.attempt != 1) text += metadata.is_a_fallback ? "  fallback" : "  attempt " + std::to_string(own.attempt);
    if (own.status != SpanStatus::ok) text += "  " + std::string(to_string(own.status));
    if (!own.error.empty() && !own.error.starts_with(own.node + '.')) text += ": " + printable(own.error);
    usage(own.usage);
    text += '\n';
    if (!metadata.place.empty() && own.parent_id == 0) text += indent + "  | at  " + printable(metadata.place) + '\n';
    for (const auto& [label, json] : {std::pair("in ", &own.inputs), {"out", &own.outputs}, {"meta", &metadata.rest}}) {
      if (json->size() > 2)
        text += indent + "  | " + label + ' ' + printable(*json, own.status == SpanStatus::ok ? 200 : 2000) + '\n';
    }
    has_failures = has_failures || own.status == SpanStatus::failed;
    has_values = has_values || !own.inputs.empty() || !own.outputs.empty();
    children(tree, indent + "  ");
  }

  void usage(const Usage& spent) {
    if (!spent.model.empty()) text += "  " + printable(spent.model);
    if (spent.prompt_tokens || spent.completion_tokens)
      text += "  " + std::to_string(spent.prompt_tokens.value_or(0)) + '+' +
              std::to_string(spent.completion_tokens.value_or(0)) + " tokens";
    if (spent.cost) text += "  cost " + Value(*spent.cost).to_json();
  }
};

}  // namespace

std::string show_command(const InspectFlags& flags) {
  const TreeOptions options{flags.context.empty() ? Context() : Context(flags.context), flags.iterations};
  const TraceReader trace(flags.database);
  const TracedRun run = chosen_run(trace, flags);
  const SpanTree tree = trace.tree(run.id, options);
  if (tree.children.empty() && !options.context.is_main())
    throw Error("run " + std::to_string(run.id) + " has no span in the context " + options.context.to_string());
  if (flags.json) {
    std::string text = "{\"run\":" + Value(to_json(run)).to_json();
    append_children(text, tree);
    return text + '\n';
  }
  TreePrinter printer;
  printer.children(tree, "");
  if (printer.has_folded)
    printer.text +=
        "\nFailed and slow iterations come first. --context '[N]' opens any other, and --iterations shows more.\n";
  if (printer.has_failures && !printer.has_values) printer.text += "\nInputs are recorded with --trace values.\n";
  return heading(run) + (tree.children.empty() ? "" : "\n") + printer.text;
}

}  // namespace cellflow::detail
