#include "runtime/workflow/spec.hpp"

#include <algorithm>
#include <cellflow/workflow.hpp>
#include <filesystem>
#include <map>
#include <set>

#include "runtime/expression/operators.hpp"
#include "runtime/records/json.hpp"
#include "runtime/workflow/spec_reading.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

namespace fs = std::filesystem;
using Kind = NodeSpec::Kind;
using Keys = std::vector<std::string>;

constexpr std::size_t most_nodes = 20'000;
constexpr std::size_t deepest_include = 16;

Keys keys_of_kind(Kind kind) {
  const std::array<Keys, NodeSpec::kind_names.size()> own{{{},
                                                           {"nodes", "yield", "concurrency", "on_error"},
                                                           {"carry", "nodes", "next", "yield"},
                                                           {"carry", "nodes", "next", "max_iterations"},
                                                           {},
                                                           {"with"},
                                                           {"with"},
                                                           {"stdin", "parse", "concurrency"},
                                                           {"with", "concurrency"}}};
  Keys keys{
      NodeSpec::kind_names.at(static_cast<std::size_t>(kind)), "after", "retry", "backoff", "timeout", "fallback"};
  const Keys& more = own.at(static_cast<std::size_t>(kind));
  keys.insert(keys.end(), more.begin(), more.end());
  return keys;
}

Kind kind_of(const Yaml& yaml, const std::string& subject) {
  const Keys kinds(NodeSpec::kind_names.begin(), NodeSpec::kind_names.end());
  if (yaml.kind != Yaml::Kind::map)
    yaml.where.fail(subject + " must be a map that gives its kind, as in \"expr: a + b\"");
  std::optional<std::size_t> kind;
  for (const Yaml::Entry& entry : yaml.entries) {
    const auto found = std::ranges::find(kinds, entry.key->text);
    if (found == kinds.end()) continue;
    if (kind)
      entry.key->where.fail(subject + " has both " + in_quotes(kinds[*kind]) + " and " + in_quotes(*found) +
                            "; a node is of one kind");
    kind = found - kinds.begin();
  }
  if (kind) return static_cast<Kind>(*kind);
  for (const Yaml::Entry& entry : yaml.entries) {
    if (const std::string near = suggestion(entry.key->text, kinds); !near.empty())
      entry.key->where.fail("unknown key " + in_quotes(entry.key->text) + " in " + subject + near);
  }
  yaml.where.fail(subject + " has no kind" + advice("", kinds));
}

// Without layout, comments and nested nodes.
std::string canonical(const Yaml& yaml, bool expressions) {
  if (yaml.kind != Yaml::Kind::list && yaml.kind != Yaml::Kind::map)
    return expressions ? cel::canonical_text(yaml.text) : Value(yaml.text).to_json();
  std::string text;
  for (const Yaml::Pointer& item : yaml.items) {
    Yaml arm = *item;
    std::erase_if(arm.entries, [](const Yaml::Entry& entry) { return entry.key->text == "nodes"; });
    text += (text.empty() ? "" : ", ") + canonical(arm, expressions);
  }
  for (const auto& [key, value] : yaml.entries)
    text += (text.empty() ? "" : ", ") + key->text + ": " + canonical(*value, expressions);
  return yaml.kind == Yaml::Kind::list ? '[' + text + ']' : '{' + text + '}';
}

std::string format_of(const Yaml& yaml, InputField::Type type) {
  if (type != InputField::Type::date) yaml.where.fail("only a date has a format");
  const std::string& format = text_of(yaml, "a format");
  try {
    check_date_format(format);
  } catch (const Error& error) {
    yaml.where.fail(error.what());
  }
  return format;
}

InputField read_input(const Name& name, const Yaml::Pointer& yaml) {
  const Keys types(InputField::type_names.begin(), InputField::type_names.end());
  const auto type_of = [&](const Yaml& type) { return static_cast<InputField::Type>(choice_of(type, "type", types)); };
  InputField field{.name = name.text, .column = name.text};
  if (yaml->kind != Yaml::Kind::map) {
    field.type = type_of(*yaml);
    return field;
  }
  const Section section(*yaml, "the input " + in_quotes(name.text), {"type", "column", "default", "format"});
  field.type = type_of(*section.need("type"));
  if (const auto column = section["column"]) field.column = text_of(*column, "a column");
  if (const auto format = section["format"]) field.format = format_of(*format, field.type);
  const Yaml::Pointer given = section["default"];
  try {
    if (given && given->kind == Yaml::Kind::scalar && field.type != InputField::Type::any) {
      InputField lenient = field;
      lenient.takes_iso = true;
      field.default_value = lenient.parsed(given->text, DecimalMark::usually_point);
    } else if (given) {
      const Value value = given->to_value();
      field.default_value = value.is_null() ? value : field.typed(value);
    }
  } catch (const WorkflowError&) {
    throw;
  } catch (const Error& error) {
    given->where.fail("the default of " + in_quotes(name.text) + ": " + error.what());
  }
  return field;
}

void note_uses(const Expression& expression, RecordLayout& layout, std::set<std::string>& used) {
  for (const cel::NameUse& use : cel::free_names(expression.syntax)) {
    if (use.name != "workflow_dir" || expression.start == 0) used.insert(use.name);  // a program may move
    if (use.name != "record") continue;
    if (use.field == nullptr) layout.whole_record = true;
    if (use.field != nullptr && !layout.keeps(*use.field)) layout.record_keys.push_back(*use.field);
  }
}

void note_uses(const std::vector<NodeSpec>& nodes, RecordLayout& layout, std::set<std::string>& used) {
  for (const NodeSpec& node : nodes) {
    for (const Expression* expression : expressions_of(node)) note_uses(*expression, layout, used);
    for (const BodySpec& body : node.bodies) note_uses(body.nodes, layout, used);
  }
}

// The files of one load.
struct Library {
  std::shared_ptr<const WorkflowSpec> load(const std::string& path, const Where* from);

  std::vector<std::pair<fs::path, std::string>> open;  // each with the name that it was given
  std::map<fs::path, std::shared_ptr<const WorkflowSpec>> loaded;
};

class FileReader {
 public:
  FileReader(Library& library, WorkflowSpec& spec) noexcept : library_(library), spec_(spec) {}

  void read(const Yaml& root) {
    const Section top(root, "a workflow", {"name", "inputs", "params", "where", "nodes", "outputs"});
    if (const auto name = top["name"]) spec_.name = text_of(*name, "the workflow's name");
    if (std::ranges::any_of(spec_.name, [](unsigned char letter) { return letter < ' '; }))
      root.where.fail("the workflow's name has a control character");
    for (const auto& [key, value] : entries_of(top["inputs"], "inputs")) {
      const InputField& field = spec_.layout.fields.emplace_back(
          read_input(spec_.input_names.emplace_back(name_of(*key, "an input")), value));
      spec_.traits.set("the input " + in_quotes(field.name),
                       Map{{"type", InputField::type_names.at(static_cast<std::size_t>(field.type))},
                           {"column", in_quotes(field.column)},
                           {"format", in_quotes(field.format)},
                           {"default", field.default_value ? field.default_value->to_json() : "nothing"}});
    }
    for (const auto& [key, value] : entries_of(top["params"], "params"))
      spec_.params.set(spec_.param_names.emplace_back(name_of(*key, "a param")).text, value->to_value());
    spec_.filter = optional_expression(top["where"]);
    spec_.nodes = read_nodes(top.need("nodes"), "");
    read_outputs(top);
    spec_.traits.set("the workflow", Map{{"where", spec_.filter ? canonical(*top["where"], true) : "nothing"},
                                         {"outputs", outputs_text()}});

    std::set<std::string> used;
    note_uses(spec_.nodes, spec_.layout, used);
    if (spec_.filter) note_uses(*spec_.filter, spec_.layout, used);
    for (const Assignment& output : spec_.outputs) note_uses(output.value, spec_.layout, used);
    for (InputField& field : spec_.layout.fields) field.used = used.contains(field.name);
    if (used.contains("workflow_dir")) spec_.traits.set("workflow_dir", Map{{"value", in_quotes(spec_.folder)}});
  }

 private:
  // Without any, they are the nodes at the top.
  void read_outputs(const Section& top) {
    spec_.outputs = assignments_of(top["outputs"], "outputs", false);
    if (top["outputs"]) return;
    for (const NodeSpec& node : spec_.nodes) {
      const Yaml name{.kind = Yaml::Kind::scalar, .where = node.name.where, .text = node.name.text};
      spec_.outputs.push_back({node.name, expression_of(std::make_shared<const Yaml>(name))});
    }
  }

  std::string outputs_text() const {
    std::string text;
    for (const auto& [name, value] : spec_.outputs)
      text += (text.empty() ? "" : ", ") + name.text + ": " + canonical(*value.scalar, true);
    return '{' + text + '}';
  }

  void count_nodes(std::size_t more, const Where& where) {
    spec_.all_nodes += more;
    if (spec_.all_nodes > most_nodes)
      where.fail("a workflow has at most " + std::to_string(most_nodes) + " nodes, with those that it includes");
  }

  std::vector<NodeSpec> read_nodes(const Yaml::Pointer& yaml, const std::string& prefix) {
    std::vector<NodeSpec> nodes;
    for (const auto& [key, value] : entries_of(yaml, "nodes")) {
      count_nodes(1, key->where);
      const std::string subject = "node " + in_quotes(key->text);
      NodeSpec& node = nodes.emplace_back(NodeSpec{.name = name_of(*key, "a node"), .kind = kind_of(*value, subject)});
      const Section section(*value, "the " + std::string(node.kind_name()) + ' ' + subject, keys_of_kind(node.kind));
      read_common(node, section);
      const bool outer_absorbs = std::exchange(absorbs_, absorbs_ || node.fallback || node.collects);
      read_by_kind(node, section, prefix + key->text);
      note_traits(node, section, prefix + key->text);
      absorbs_ = outer_absorbs;
    }
    return nodes;
  }

  void read_by_kind(NodeSpec& node, const Section& section, const std::string& path) {
    const Yaml::Pointer own = section.need(node.kind_name());
    switch (node.kind) {
      case Kind::expr: node.expression = expression_of(own); return;
      case Kind::map:
      case Kind::for_each:
        node.lists = assignments_of(own, node.kind_name(), true);
        if (node.lists.empty()) own->where.fail("a loop needs a variable and its list, as in {x: xs}");
        node.bodies.push_back({{},
                               read_nodes(section["nodes"], path + '.'),
                               optional_expression(node.kind == Kind::map ? section.need("yield") : section["yield"])});
        return;
      case Kind::while_loop:
        return node.bodies.push_back({expression_of(own), read_nodes(section["nodes"], path + '.'), {}});
      case Kind::branch: return read_arms(node, own, path);
      case Kind::workflow: return include(node, *own, path);
      case Kind::call: node.target = {text_of(*own, "the function's name"), own->where}; return;
      default: return read_command(node, own, section);
    }
  }

  void read_arms(NodeSpec& node, const Yaml::Pointer& yaml, const std::string& path) {
    const std::vector<Yaml::Pointer>& arms = items_of(yaml, "branch");
    if (arms.empty()) yaml->where.fail("a branch needs at least one arm");
    for (const Yaml::Pointer& arm : arms) {
      const Section section(*arm, "an arm of " + in_quotes(node.name.text), {"when", "nodes", "yield"});
      if (!section["when"] && &arm != &arms.back())
        arm->where.fail("only the last arm of a branch may have no \"when\"");
      const std::string prefix = path + '[' + std::to_string(node.bodies.size()) + "].";
      node.bodies.push_back({optional_expression(section["when"]), read_nodes(section["nodes"], prefix),
                             optional_expression(section["yield"])});
    }
  }

  void include(NodeSpec& node, const Yaml& yaml, const std::string& path) {
    node.target = {text_of(yaml, "the workflow's file"), yaml.where};
    node.included =
        library_.load((fs::path(yaml.where.file->path).parent_path() / node.target.text).string(), &yaml.where);
    count_nodes(node.included->all_nodes + node.included->layout.size(), yaml.where);
    for (const auto& [subject, aspects] : node.included->traits) spec_.traits.set(subject + " in " + path, aspects);
    for (const auto& [subject, aspects] : node.included->limits) limits().set(subject + " in " + path, aspects);
    spec_.traits.set("the params of " + path, Map{{"values", Value(node.included->params).to_json()}});
    for (const std::string& file : node.included->files) {
      if (std::ranges::count(spec_.files, file) == 0) spec_.files.push_back(file);
    }
  }

  static void read_command(NodeSpec& node, const Yaml::Pointer& yaml, const Section& section) {
    if (yaml->items.empty())
      yaml->where.fail("a command is a list of the program and its arguments, as in [wc, -l]; no shell splits it");
    for (const Yaml::Pointer& argument : yaml->items) node.command.push_back(template_of(argument));
    node.target = {text_of(*yaml->items[0], "the program"), yaml->items[0]->where};
    if (const auto parse = section["parse"])
      node.parse = static_cast<OutputParse>(choice_of(*parse, "parse", {"text", "lines", "json"}));
    const Yaml::Pointer input = section["stdin"];
    if (input && input->text.find("${") != std::string::npos) {
      node.input_template = template_of(input);
    } else {
      node.expression = optional_expression(input);
    }
  }

  static void read_common(NodeSpec& node, const Section& section) {
    node.carry = assignments_of(section["carry"], "carry", true);
    node.next = assignments_of(section["next"], "next", true);
    node.with = assignments_of(section["with"], "with", false);
    node.fallback = optional_expression(section["fallback"]);
    const Yaml::Pointer after = section["after"];
    for (const Yaml::Pointer& name :
         after && after->kind == Yaml::Kind::scalar ? std::vector{after} : items_of(after, "after"))
      node.after.push_back(name_of(*name, "a node"));
    if (const auto yaml = section["on_error"]) node.collects = choice_of(*yaml, "on_error", {"fail", "collect"}) == 1;
    if (const auto yaml = section["concurrency"]) node.concurrency = count_of(*yaml, "concurrency", 1, 10'000);
    if (const auto yaml = section["max_iterations"])
      node.max_iterations = count_of(*yaml, "max_iterations", 1, INT64_MAX);
    if (const auto yaml = section["retry"])
      node.retries = static_cast<std::uint32_t>(count_of(*yaml, "retry", 0, 10'000));
    if (const auto yaml = section["backoff"]) node.backoff = duration_of(*yaml, "backoff");
    if (const auto yaml = section["timeout"]) {
      if (node.timeout.emplace(duration_of(*yaml, "timeout")).count() == 0)
        yaml->where.fail("a timeout must be above zero");
    }
  }

  // What only changes how a result is reached is left out.
  void note_traits(const NodeSpec& node, const Section& section, const std::string& path) {
    Map aspects{{"kind", node.kind_name()}};
    for (const std::string& key : keys_of_kind(node.kind)) {
      constexpr std::array free{"nodes", "retry", "backoff", "timeout", "concurrency", "max_iterations", "workflow"};
      if (std::ranges::count(free, key) != 0) continue;
      const bool text = key == "exec" || key == "worker" || key == "call" || key == "stdin";
      aspects.set(key, section[key] ? canonical(*section[key], !text) : "nothing");
    }
    spec_.traits.set("the node " + path, std::move(aspects));
    limits().set("a limit of the node " + path,
                 Map{{"timeout", section["timeout"] ? section["timeout"]->text : "nothing"},
                     {"retry", std::to_string(node.retries)},
                     {"max_iterations", std::to_string(node.max_iterations)}});
  }

  Map& limits() noexcept { return absorbs_ ? spec_.traits : spec_.limits; }

  Library& library_;
  WorkflowSpec& spec_;
  bool absorbs_ = false;  // whether a failure of the node that is being read can become a result
};

std::shared_ptr<const WorkflowSpec> Library::load(const std::string& path, const Where* from) {
  std::error_code ignored;
  const fs::path identity = fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  if (const auto found = loaded.find(identity); found != loaded.end()) return found->second;
  std::string chain;
  for (const auto& [file, name] : open) {
    if (file == identity || !chain.empty()) chain += name + " -> ";
  }
  if (from != nullptr && !chain.empty()) from->fail("a workflow includes itself: " + chain + path);
  if (from != nullptr && open.size() == deepest_include)
    from->fail("workflows are included more than " + std::to_string(deepest_include) + " deep");

  std::shared_ptr<const SourceFile> file;
  try {
    file = SourceFile::read(path);
  } catch (const Error& error) {
    throw WorkflowError(from != nullptr ? from->says(path + ": " + error.what()) : path + ": " + error.what());
  }
  open.emplace_back(identity, path);
  const auto spec = std::make_shared<WorkflowSpec>(
      WorkflowSpec{.name = fs::path(path).stem().string(),
                   .where = Where{file, 0},
                   .files = {path},
                   .folder = fs::absolute(path).parent_path().lexically_normal().string()});
  FileReader(*this, *spec).read(*parse_yaml(file));
  open.pop_back();
  return loaded[identity] = spec;
}

Value param_from_text(const Value& own, std::string_view text) {
  if (cel::is_string(own)) return text;
  if (cel::is_bool(own)) return parse_bool(text);
  Value value;
  try {
    value = parse_json(text);
  } catch (const Error&) {
    value = text;
  }
  if (!own.is_null() && value.kind() != own.kind() && !(cel::is_number(own) && cel::is_number(value)))
    throw Error("expected a value like " + cel::describe(own) + ", not " + shown(text));
  return value;
}

}  // namespace

std::shared_ptr<const WorkflowSpec> read_workflow(const std::string& path) { return Library().load(path, nullptr); }

Map params_of(const WorkflowSpec& spec, const Map& replaced, bool from_text) {
  Map params = spec.params;
  for (const auto& [name, given] : replaced) {
    const Value* own = spec.params.find(name);
    if (own == nullptr)
      throw WorkflowError(spec.files[0] + ": unknown param " + in_quotes(name) + advice(name, keys_of(spec.params)));
    try {
      const Value value = from_text ? param_from_text(*own, given.as_string()) : given.plain();
      params.set(name, cel::is_double(*own) && cel::is_number(value) ? Value(cel::to_double(value, {})) : value);
    } catch (const Error& error) {
      throw WorkflowError(spec.files[0] + ": the param " + in_quotes(name) + ": " + error.what());
    }
  }
  return params;
}

std::vector<const Expression*> expressions_of(const NodeSpec& node) {
  std::vector<const Expression*> all;
  const auto add = [&](const std::optional<Expression>& expression) {
    if (expression) all.push_back(&*expression);
  };
  const auto add_parts = [&](const Template& text) {
    for (const auto& part : text) {
      if (const auto* expression = std::get_if<Expression>(&part)) all.push_back(expression);
    }
  };
  add(node.expression);
  add(node.fallback);
  for (const Assignments* group : {&node.lists, &node.carry, &node.next, &node.with}) {
    for (const Assignment& assignment : *group) all.push_back(&assignment.value);
  }
  for (const BodySpec& body : node.bodies) {
    add(body.when);
    add(body.yield);
  }
  std::ranges::for_each(node.command, add_parts);
  if (node.input_template) add_parts(*node.input_template);
  return all;
}

}  // namespace cellflow::detail
