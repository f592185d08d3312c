// Reads a workflow file, and the files that it includes, into a WorkflowSpec. node_reader.cpp reads the nodes.
#include <algorithm>
#include <cellflow/workflow.hpp>
#include <filesystem>
#include <map>
#include <set>
#include <system_error>
#include <utility>

#include "runtime/expression/operators.hpp"
#include "runtime/text/date_format.hpp"
#include "runtime/text/dates.hpp"
#include "runtime/workflow/call_reader.hpp"
#include "runtime/workflow/node_reader.hpp"
#include "runtime/workflow/spec.hpp"
#include "runtime/workflow/spec_reading.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t deepest_include = 16;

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

// An input is declared by its type alone, or by a map with the type and more.
InputField read_input(const Name& name, const Yaml::Pointer& yaml) {
  const std::vector<std::string> types(InputField::type_names.begin(), InputField::type_names.end());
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

// Whether the text is a valid date that starts as ISO 8601 has it.
bool is_written_as_date(std::string_view text) {
  if (!is_iso_date(text.substr(0, 10))) return false;
  try {
    parse_date(text, "");
    return true;
  } catch (const Error&) {
    return false;
  }
}

// How the expressions of a workflow use one name.
struct NameUses {
  void add(const std::string* key) {
    if (key == nullptr) as_whole = true;
    if (key != nullptr && known_keys.insert(*key).second) keys.push_back(*key);
  }

  bool as_whole = false;
  std::vector<std::string> keys;  // those that are read as `name.key`, in the order of their first use
  std::set<std::string> known_keys;
};

using UsedNames = std::map<std::string, NameUses>;

void note_uses(const Expression& expression, UsedNames& used) {
  for (const cel::NameUse& use : expression.outside_names()) {
    // Inside ${...}, workflow_dir usually locates a program. That use does not count, so that a batch can still be
    // resumed after the folder has moved.
    if (use.name != "workflow_dir" || expression.start == 0) used[use.name].add(use.field);
  }
}

void note_uses(const std::vector<NodeSpec>& nodes, UsedNames& used) {
  for (const NodeSpec& node : nodes) {
    const NodeParts parts = parts_of(node);
    for (const Expression* expression : parts.expressions) note_uses(*expression, used);
    for (const std::vector<NodeSpec>* body : parts.bodies) note_uses(*body, used);
  }
}

// Loads a workflow file and the files that it includes. It reads each file once, and refuses a cycle of includes.
class FileLoader {
 public:
  // `from` is the location that includes the file, or null for the first file.
  std::shared_ptr<const WorkflowSpec> load(const std::string& path, const Where* from);

 private:
  // The files that are being read, outermost first. Each has its canonical path, and its path as it was given.
  std::vector<std::pair<fs::path, std::string>> open_;
  std::map<fs::path, std::shared_ptr<const WorkflowSpec>> loaded_;
};

// Fills a WorkflowSpec from the YAML of one file.
class FileReader {
 public:
  FileReader(FileLoader& loader, WorkflowSpec& spec) noexcept : loader_(loader), spec_(spec) {}

  void read(const Yaml& root) {
    const Section top(root, "a workflow",
                      {"name", "inputs", "nulls", "params", "secrets", "rate_limits", "where", "nodes", "outputs"});
    if (const auto name = top["name"]) spec_.name = text_of(*name, "the workflow's name");
    if (std::ranges::any_of(spec_.name, [](unsigned char letter) { return letter < ' '; }))
      root.where.fail("the workflow's name has a control character");
    read_inputs(top);
    if (const auto nulls = top["nulls"]) read_nulls(*nulls);
    read_params(top);
    spec_.secrets = read_secrets(top["secrets"]);
    spec_.rate_limits = read_rate_limits(top["rate_limits"]);
    spec_.filter = optional_expression(top["where"]);
    const auto load = [&](const std::string& path, const Where& from) { return loader_.load(path, &from); };
    spec_.nodes = read_top_nodes(top.need("nodes"), spec_, load);
    read_outputs(top);
    spec_.traits.set("the workflow", Map{{"where", spec_.filter ? canonical_yaml(*top["where"], true) : "nothing"},
                                         {"outputs", outputs_text()}});
    note_used_names();
  }

 private:
  void read_inputs(const Section& top) {
    for (const auto& [key, value] : entries_of(top["inputs"], "inputs")) {
      const Name name = name_of(*key, "an input");
      const InputField field = read_input(name, value);
      spec_.input_names.push_back(name);
      spec_.layout.fields.push_back(field);
      spec_.traits.set("the input " + in_quotes(field.name),
                       Map{{"type", InputField::type_names.at(static_cast<std::size_t>(field.type))},
                           {"column", in_quotes(field.column)},
                           {"format", in_quotes(field.format)},
                           {"default", field.default_value ? field.default_value->to_json() : "nothing"}});
    }
  }

  // Each text counts as it is spelled, so that `null` and `-999` need no quotes.
  void read_nulls(const Yaml& list) {
    if (list.kind != Yaml::Kind::list) list.where.fail("nulls takes a list, such as [NA]");
    for (const Yaml::Pointer& item : list.items) {
      if (item->kind != Yaml::Kind::scalar && item->kind != Yaml::Kind::null)
        item->where.fail("each item of nulls is a text, such as NA");
      spec_.layout.nulls.emplace_back(trimmed(item->kind == Yaml::Kind::null ? item->null_spelling : item->text));
    }
  }

  // A mistake in a param's value is reported before a mistake in its name.
  void read_params(const Section& top) {
    for (const auto& [key, yaml] : entries_of(top["params"], "params")) {
      Value value = yaml->to_value();
      const Name name = name_of(*key, "a param");
      spec_.param_names.push_back(name);
      if (cel::is_string(value) && yaml->style == Yaml::Style::plain && is_written_as_date(yaml->text)) {
        spec_.date_params.insert(name.text);
        value = date_param(yaml->text);
      }
      spec_.params.set(name.text, std::move(value));
    }
  }

  // If the file has no "outputs", each node at the top is an output.
  void read_outputs(const Section& top) {
    spec_.outputs = assignments_of(top["outputs"], "outputs", false);
    if (top["outputs"]) return;
    for (const NodeSpec& node : spec_.nodes) {
      const Yaml name{.kind = Yaml::Kind::scalar, .where = node.name.where, .text = node.name.text};
      spec_.outputs.push_back({node.name, expression_of(std::make_shared<const Yaml>(name))});
    }
  }

  // Finds out which inputs and which keys of `record` the expressions use, and whether they use workflow_dir.
  void note_used_names() {
    UsedNames used;
    note_uses(spec_.nodes, used);
    if (spec_.filter) note_uses(*spec_.filter, used);
    for (const Assignment& output : spec_.outputs) note_uses(output.value, used);
    for (InputField& field : spec_.layout.fields) {
      field.used = used.contains(field.name);
      if (field.used && !used[field.name].as_whole) field.used_keys = used[field.name].keys;
    }
    const bool has_http = std::ranges::any_of(
        spec_.nodes, [](const NodeSpec& node) { return std::holds_alternative<HttpSpec>(node.kind); });
    for (SecretSpec& secret : spec_.secrets) secret.seems_forgotten = has_http && !used.contains(secret.name.text);
    spec_.layout.whole_record = used["record"].as_whole;
    spec_.layout.record_keys = used["record"].keys;
    if (used.contains("workflow_dir")) spec_.traits.set("workflow_dir", Map{{"value", in_quotes(spec_.folder)}});
  }

  std::string outputs_text() const {
    std::string text;
    for (const auto& [name, value] : spec_.outputs)
      text += (text.empty() ? "" : ", ") + name.text + ": " + canonical_yaml(*value.scalar, true);
    return '{' + text + '}';
  }

  FileLoader& loader_;
  WorkflowSpec& spec_;
};

std::shared_ptr<const WorkflowSpec> FileLoader::load(const std::string& path, const Where* from) {
  std::error_code ignored;
  const fs::path identity = fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  if (const auto found = loaded_.find(identity); found != loaded_.end()) return found->second;
  std::string chain;
  for (const auto& [file, name] : open_) {
    if (file == identity || !chain.empty()) chain += name + " -> ";
  }
  if (from != nullptr && !chain.empty()) from->fail("a workflow includes itself: " + chain + path);
  if (from != nullptr && open_.size() == deepest_include)
    from->fail("workflows are included more than " + std::to_string(deepest_include) + " deep");

  std::shared_ptr<const SourceFile> file;
  try {
    file = SourceFile::read(path);
  } catch (const Error& error) {
    throw WorkflowError(from != nullptr ? from->says(path + ": " + error.what()) : path + ": " + error.what());
  }
  open_.emplace_back(identity, path);
  const auto spec = std::make_shared<WorkflowSpec>(
      WorkflowSpec{.name = fs::path(path).stem().string(),
                   .where = Where{file, 0},
                   .files = {path},
                   .folder = fs::absolute(path).parent_path().lexically_normal().string()});
  FileReader(*this, *spec).read(*parse_yaml(file));
  open_.pop_back();
  loaded_[identity] = spec;
  return spec;
}

}  // namespace

std::shared_ptr<const WorkflowSpec> read_workflow(const std::string& path) { return FileLoader().load(path, nullptr); }

}  // namespace cellflow::detail
