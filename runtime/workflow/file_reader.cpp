// Reads a workflow file, and the files that it includes, into a WorkflowSpec. node_reader.cpp reads the nodes.
#include <algorithm>
#include <cellflow/workflow.hpp>
#include <filesystem>
#include <map>
#include <system_error>
#include <utility>

#include "runtime/expression/operators.hpp"
#include "runtime/text/dates.hpp"
#include "runtime/workflow/call_reader.hpp"
#include "runtime/workflow/input_reader.hpp"
#include "runtime/workflow/node_reader.hpp"
#include "runtime/workflow/rows_reader.hpp"
#include "runtime/workflow/spec.hpp"
#include "runtime/workflow/spec_reading.hpp"
#include "runtime/workflow/table_reader.hpp"
#include "runtime/workflow/test_reader.hpp"
#include "runtime/workflow/used_names.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t deepest_include = 16;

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

std::shared_ptr<const SourceFile> read_source(const std::string& path, const Where* from) {
  try {
    return SourceFile::read(path);
  } catch (const Error& error) {
    throw WorkflowError(from != nullptr ? from->says(path + ": " + error.what()) : path + ": " + error.what());
  }
}

// Loads a workflow file and the files that it includes. It reads each file once, and refuses a cycle of includes.
class FileLoader {
 public:
  // `from` is the location that includes the file, or null for the first file.
  std::shared_ptr<const WorkflowSpec> load(const std::string& path, const Where* from, const TableFiles& table_files);

 private:
  // The files that are being read, outermost first. Each has its canonical path, and its path as it was given.
  std::vector<std::pair<fs::path, std::string>> open_;
  std::map<fs::path, std::shared_ptr<const WorkflowSpec>> loaded_;
};

// Fills a WorkflowSpec from the YAML of one file.
class FileReader {
 public:
  FileReader(FileLoader& loader, WorkflowSpec& spec, TableFiles table_files) noexcept
      : loader_(loader), spec_(spec), table_files_(std::move(table_files)) {}

  void read(const Yaml& root) {
    const Section top(root, "a workflow", keys_of_part("workflow"));
    if (const auto name = top["name"]) spec_.name = text_of(*name, "the workflow's name");
    if (std::ranges::any_of(spec_.name, [](unsigned char letter) { return letter < ' '; }))
      root.where.fail("the workflow's name has a control character");
    read_inputs(top);
    if (const auto nulls = top["nulls"]) read_nulls(*nulls);
    read_params(top);
    spec_.secrets = read_secrets(top["secrets"]);
    spec_.rate_limits = read_rate_limits(top["rate_limits"]);
    spec_.filter = optional_expression(top["where"]);
    spec_.session = optional_expression(top["session"]);
    if (spec_.session) spec_.traits.set("the session", Map{{"expression", canonical_yaml(*top["session"], true)}});
    if (top["memory"] || spec_.session) spec_.memory = MemorySpec::read(top["memory"], spec_.traits);
    const auto load = [&](const std::string& path, const Where& from) { return loader_.load(path, &from, {}); };
    const bool writes_something = top["outputs"] || top["keep"] || top["results"] || top["each"];
    spec_.nodes = read_top_nodes(writes_something ? top["nodes"] : top.need("nodes"), spec_, load);
    if (spec_.filter) check_uses_no_node(*spec_.filter);
    spec_.rows = read_main_rows(top, spec_.nodes);
    Map aspects{{"where", spec_.filter ? canonical_yaml(*top["where"], true) : "nothing"},
                {"outputs", canonical_outputs(spec_.rows)}};
    if (const auto each = top["each"]) aspects.set("each", canonical_yaml(*each, true));
    if (const auto keep = top["keep"]) aspects.set("keep", canonical_yaml(*keep, false));
    spec_.traits.set("the workflow", std::move(aspects));
    read_results(top["results"], spec_);
    spec_.tests = read_tests(top["tests"]);
    note_used_names(spec_);
    read_tables(top["tables"], table_files_, spec_);  // This is last, since it can take long.
  }

 private:
  void check_uses_no_node(const Expression& filter) const {
    for (const cel::NameUse& use : filter.outside_names()) {
      const auto is_named = [&](const NodeSpec& node) { return node.name.text == use.name; };
      if (std::ranges::none_of(spec_.nodes, is_named)) continue;
      filter.where(use.offset)
          .fail(in_quotes(use.name) + " is a node, and this \"where\" comes before all nodes; to " +
                "filter on a node, use an entry of \"results\" with a \"where\" of its own");
    }
  }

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

  FileLoader& loader_;
  WorkflowSpec& spec_;
  const TableFiles table_files_;
};

std::shared_ptr<const WorkflowSpec> FileLoader::load(const std::string& path, const Where* from,
                                                     const TableFiles& table_files) {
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

  const std::shared_ptr<const SourceFile> file = read_source(path, from);
  open_.emplace_back(identity, path);
  const auto spec = std::make_shared<WorkflowSpec>(
      WorkflowSpec{.name = fs::path(path).stem().string(),
                   .where = Where{file, 0},
                   .files = {path},
                   .folder = fs::absolute(path).parent_path().lexically_normal().string()});
  FileReader(*this, *spec, table_files).read(*parse_yaml(file));
  if (from != nullptr) check_gives_one_map(*spec, "an included workflow");
  open_.pop_back();
  loaded_[identity] = spec;
  return spec;
}

}  // namespace

std::shared_ptr<const WorkflowSpec> read_workflow(const std::string& path, const TableFiles& table_files) {
  return FileLoader().load(path, nullptr, table_files);
}

std::vector<std::string> names_in_section(const std::string& path, const std::string& section) {
  std::vector<std::string> names;
  const Yaml::Pointer root = parse_yaml(read_source(path, nullptr));
  for (const auto& [key, value] : root->entries) {
    if (key->text != section) continue;
    for (const Yaml::Entry& entry : value->entries) names.push_back(entry.key->text);
  }
  return names;
}

}  // namespace cellflow::detail
