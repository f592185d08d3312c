#include "runtime/workflow/node_reader.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <variant>

#include "runtime/workflow/call_reader.hpp"
#include "runtime/workflow/spec_reading.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

constexpr std::size_t most_nodes = 20'000;

template <class Kind>
constexpr bool is_call = requires(const Kind& kind) { kind.options; };

template <class... Kinds>
std::vector<KindSpec> one_of_each_kind(std::type_identity<std::variant<Kinds...>> /*variant*/) {
  return {KindSpec(Kinds())...};
}

// Finds the key that gives a node's kind, and returns an empty struct of that kind.
KindSpec kind_of(const Yaml& yaml, const std::string& subject) {
  static const std::vector<KindSpec> kinds = one_of_each_kind(std::type_identity<KindSpec>());
  std::vector<std::string> names(kinds.size());
  std::ranges::transform(kinds, names.begin(), name_of_kind);

  if (yaml.kind != Yaml::Kind::map)
    yaml.where.fail(subject + " must be a map that gives its kind, as in \"expr: a + b\"");
  std::optional<std::size_t> position;
  for (const Yaml::Entry& entry : yaml.entries) {
    const auto found = std::ranges::find(names, entry.key->text == "append" ? "update" : entry.key->text);
    if (found == names.end() || (position && names[*position] == *found)) continue;
    if (position)
      entry.key->where.fail(subject + " has both " + in_quotes(names[*position]) + " and " + in_quotes(*found) +
                            "; a node is of one kind");
    position = found - names.begin();
  }
  if (position) return kinds[*position];
  for (const Yaml::Entry& entry : yaml.entries) {
    if (const std::string near = suggestion(entry.key->text, names); !near.empty())
      entry.key->where.fail("unknown key " + in_quotes(entry.key->text) + " in " + subject + near);
  }
  yaml.where.fail(subject + " has no kind" + advice("", names));
}

// The key that names the kind, then the keys of the policies, then the kind's other keys. Messages and the stored
// traits list them in this order.
std::vector<NodeKey> keys_of_kind(const KindSpec& kind) {
  const auto own =
      std::visit([]<class Kind>(const Kind& /*spec*/) { return std::span<const NodeKey>(Kind::keys); }, kind);
  std::vector<NodeKey> keys{own.front()};
  for (const NodeKey& key : PolicySpec::keys) keys.push_back(key);
  for (const NodeKey& key : own.subspan(1)) keys.push_back(key);
  if (std::visit([]<class Kind>(const Kind& /*spec*/) { return is_call<Kind>; }, kind)) {
    for (const NodeKey& key : CallOptionsSpec::keys) keys.push_back(key);
  }
  return keys;
}

// The values of the keys that are checked together with the policies, before the key that names the node's kind. Each
// kind takes the values that it has keys for.
struct EarlyKeys {
  Assignments carry;
  Assignments next;
  Assignments with;
  bool collects = false;
  std::size_t concurrency = 0;
  std::uint64_t max_iterations = 10'000;
};

// One node while it is being read.
struct NodeSource {
  const std::string& name;
  const std::string& path;   // the name, after the names of the nodes around it
  const Section& section;    // all the node's keys
  Yaml::Pointer kind_value;  // the value of the key that names its kind
  PolicySpec& policies;
  EarlyKeys early;
};

// "after" takes one name, or a list of names.
std::vector<Name> read_after(const Yaml::Pointer& yaml) {
  if (yaml && yaml->kind == Yaml::Kind::scalar) return {name_of(*yaml, "a node")};
  std::vector<Name> names;
  for (const Yaml::Pointer& name : items_of(yaml, "after")) names.push_back(name_of(*name, "a node"));
  return names;
}

// The order of these lines decides which mistake is reported when a node has several.
void read_settings(const Section& section, PolicySpec& policies, EarlyKeys& early) {
  early.carry = assignments_of(section["carry"], "carry", true);
  early.next = assignments_of(section["next"], "next", true);
  early.with = assignments_of(section["with"], "with", false);
  policies.fallback = optional_expression(section["fallback"]);
  policies.after = read_after(section["after"]);
  if (const auto yaml = section["on_error"])
    early.collects = choice_of(*yaml, "on_error", words_of_choice("on_error")) == 1;
  if (const auto yaml = section["concurrency"]) early.concurrency = count_of(*yaml, "concurrency", 1, 10'000);
  if (const auto yaml = section["max_iterations"])
    early.max_iterations = count_of(*yaml, "max_iterations", 1, INT64_MAX);
  if (const auto yaml = section["retry"])
    policies.retries = static_cast<std::uint32_t>(count_of(*yaml, "retry", 0, 10'000));
  if (const auto yaml = section["backoff"]) policies.backoff = duration_of(*yaml, "backoff");
  if (const auto yaml = section["timeout"]) {
    const std::chrono::nanoseconds timeout = duration_of(*yaml, "timeout");
    if (timeout.count() == 0) yaml->where.fail("a timeout must be above zero");
    policies.timeout = timeout;
  }
}

Assignments read_loop_lists(const Yaml::Pointer& yaml, const char* kind) {
  Assignments lists = assignments_of(yaml, kind, true);
  if (lists.empty()) yaml->where.fail("a loop needs a variable and its list, as in {x: xs}");
  return lists;
}

void check_policies(const NodeSpec& node, const Section& section) {
  const auto refuse = [&](std::initializer_list<const char*> keys, const char* why) {
    for (const char* key : keys) {
      if (section[key]) section[key]->where.fail(in_quotes(key) + " cannot apply to " + why);
    }
  };
  if (std::holds_alternative<PauseSpec>(node.kind)) refuse({"retry", "backoff"}, "a pause");
  if (std::holds_alternative<SleepSpec>(node.kind)) refuse({"retry", "backoff", "timeout", "fallback"}, "a sleep");
  if (std::holds_alternative<UpdateSpec>(node.kind)) refuse({"retry", "backoff", "timeout", "fallback"}, "an update");
  if ((node.policies.retries != 0 || node.policies.fallback) && updates_memory(node))
    refuse({"retry", "fallback"}, "a node that updates the memory; give it to the nodes inside");
}

// Reads the nodes of one file, at any depth.
class NodeReader {
 public:
  NodeReader(WorkflowSpec& workflow, const LoadIncluded& load) noexcept : workflow_(workflow), load_(load) {}

  // `prefix` and a node's name make up the node's path in the traits.
  std::vector<NodeSpec> read_nodes(const Yaml::Pointer& yaml, const std::string& prefix) {
    std::vector<NodeSpec> nodes;
    for (const auto& [key, value] : entries_of(yaml, "nodes")) {
      count_nodes(1, key->where);
      nodes.push_back(read_node(*key, *value, prefix + key->text));
    }
    return nodes;
  }

 private:
  NodeSpec read_node(const Yaml& key, const Yaml& value, const std::string& path) {
    const std::string subject = "node " + in_quotes(key.text);
    NodeSpec node;
    node.name = name_of(key, "a node");
    node.kind = kind_of(value, subject);
    const std::string kind_name = name_of_kind(node.kind);
    std::vector<std::string> keys;
    for (const NodeKey& known : keys_of_kind(node.kind)) keys.emplace_back(known.name);
    const Section section(value, "the " + kind_name + ' ' + subject, keys);
    NodeSource source{.name = key.text,
                      .path = path,
                      .section = section,
                      .kind_value = section[kind_name],
                      .policies = node.policies,
                      .early = {}};
    read_settings(section, node.policies, source.early);

    const bool outer_absorbs = absorbs_failures_;
    if (node.policies.fallback || source.early.collects) absorbs_failures_ = true;
    std::visit([&](auto& kind) { read_kind(kind, source); }, node.kind);
    check_policies(node, section);
    note_traits(node, source);
    absorbs_failures_ = outer_absorbs;
    return node;
  }

  // read_kind() has one overload for each kind of node.
  static void read_kind(ExprSpec& expr, NodeSource& source) { expr.expression = expression_of(source.kind_value); }

  void read_kind(MapSpec& map, NodeSource& source) {
    map.loop.lists = read_loop_lists(source.kind_value, "map");
    read_loop_body(map.loop, source);
    if (std::ranges::any_of(map.loop.nodes, updates_memory))
      source.kind_value->where.fail(
          "the items of a map run in parallel, so its nodes cannot update the memory; use "
          "\"for\", or update with the map's result");
    map.loop.yield = expression_of(source.section.need("yield"));
    map.concurrency = source.early.concurrency;
    map.collects = source.early.collects;
  }

  void read_kind(ForSpec& for_each, NodeSource& source) {
    for_each.loop.lists = read_loop_lists(source.kind_value, "for");
    read_loop_body(for_each.loop, source);
    for_each.loop.yield = optional_expression(source.section["yield"]);
  }

  void read_kind(WhileSpec& repeat, NodeSource& source) {
    repeat.condition = expression_of(source.kind_value);
    read_loop_body(repeat.loop, source);
    repeat.max_iterations = source.early.max_iterations;
  }

  void read_kind(BranchSpec& branch, NodeSource& source) {
    const std::vector<Yaml::Pointer>& arms = items_of(source.kind_value, "branch");
    if (arms.empty()) source.kind_value->where.fail("a branch needs at least one arm");
    for (const Yaml::Pointer& yaml : arms) {
      const Section section(*yaml, "an arm of " + in_quotes(source.name), keys_of_part("arm"));
      if (!section["when"] && &yaml != &arms.back())
        yaml->where.fail("only the last arm of a branch may have no \"when\"");
      const std::string prefix = source.path + '[' + std::to_string(branch.arms.size()) + "].";
      ArmSpec& arm = branch.arms.emplace_back();
      arm.when = optional_expression(section["when"]);
      arm.nodes = read_nodes(section["nodes"], prefix);
      arm.yield = optional_expression(section["yield"]);
    }
  }

  void read_kind(IncludeSpec& include, NodeSource& source) {
    const Where& where = source.kind_value->where;
    include.file = {text_of(*source.kind_value, "the workflow's file"), where};
    const std::filesystem::path folder = std::filesystem::path(where.file->path).parent_path();
    include.workflow = load_((folder / include.file.text).string(), where);
    if (include.workflow->memory)
      where.fail("an included workflow cannot have a memory or a session; give it what it needs in \"with\"");
    workflow_.can_pause = workflow_.can_pause || include.workflow->can_pause;
    include.with = std::move(source.early.with);
    count_nodes(include.workflow->all_nodes + include.workflow->layout.size(), where);
    note_included(*include.workflow, source.path);
  }

  void read_kind(UpdateSpec& update, NodeSource& source) const {
    update.sets = assignments_of(source.section["update"], "update", false);
    update.appends = assignments_of(source.section["append"], "append", false);
    for (const Assignment& set : update.sets) check_may_change(set.name, /*appends=*/false);
    for (const Assignment& append : update.appends) check_may_change(append.name, /*appends=*/true);
  }

  void check_may_change(const Name& field, bool appends) const {
    if (!workflow_.memory) field.where.fail("this workflow has no memory; declare its fields under \"memory\"");
    const Value& default_value = workflow_.memory->default_of(field.text, field.where);
    if (field.text.starts_with("core.")) field.where.fail("the layer \"core\" cannot be changed");
    if (appends && default_value.kind() != Value::Kind::list)
      field.where.fail("nothing can be appended to " + field.text + ", since its default is not a list");
    if (!appends && field.text.starts_with("episodic."))
      field.where.fail("the layer \"episodic\" only grows; use \"append\"");
  }

  void read_kind(PauseSpec& pause, NodeSource& source) {
    static const RE2 sentence(R"(\pL+( \pL+)+[.?!]?)");
    const std::string& text = source.kind_value->text;
    if (RE2::FullMatch(text, sentence) && text.find(" in ") == std::string::npos)
      source.kind_value->where.fail("a question is an expression, so for a text write \"'" + text + "'\"");
    pause.question = expression_of(source.kind_value);
    if (const auto type = source.section["type"])
      pause.type = PauseSpec::types.at(choice_of(*type, "type", words_of_choice("answer_type")));
    if (source.policies.fallback && !source.policies.timeout)
      source.policies.fallback->where().fail(
          "the fallback of a pause is for when its \"timeout\" has passed, and it has none");
    workflow_.can_pause = true;
  }

  void read_kind(SleepSpec& sleep, NodeSource& source) {
    const std::string& text = source.kind_value->text;
    if (!text.empty() && text[0] >= '0' && text[0] <= '9') {
      sleep.time = duration_of(*source.kind_value, "sleep");
    } else {
      sleep.time = expression_of(source.kind_value);
    }
    workflow_.can_pause = true;
  }

  template <class Call>
    requires is_call<Call>
  void read_kind(Call& call, NodeSource& source) {
    read_call(call, {.workflow = workflow_,
                     .section = source.section,
                     .kind_value = source.kind_value,
                     .policies = source.policies,
                     .with = source.early.with,
                     .concurrency = source.early.concurrency});
  }

  void read_loop_body(LoopSpec& loop, NodeSource& source) {
    loop.carry = std::move(source.early.carry);
    loop.next = std::move(source.early.next);
    loop.nodes = read_nodes(source.section["nodes"], source.path + '.');
  }

  void count_nodes(std::size_t more, const Where& where) {
    workflow_.all_nodes += more;
    if (workflow_.all_nodes > most_nodes)
      where.fail("a workflow has at most " + std::to_string(most_nodes) + " nodes, with those that it includes");
  }

  void note_traits(const NodeSpec& node, const NodeSource& source) {
    Map aspects{{"kind", name_of_kind(node.kind)}};
    for (const NodeKey& key : keys_of_kind(node.kind)) {
      if (key.trait == NodeKey::Trait::none) continue;
      Yaml::Pointer value = source.section[key.name];
      if (value && key.trait == NodeKey::Trait::version)
        value = value->kind == Yaml::Kind::map ? Section(*value, key.name, keys_of_part("cache"))["version"] : nullptr;
      if (!value && !key.counts_if_absent) continue;
      aspects.set(key.name, value ? canonical_yaml(*value, key.trait == NodeKey::Trait::expressions) : "nothing");
    }
    workflow_.traits.set("the node " + source.path, std::move(aspects));
    const Yaml::Pointer timeout = source.section["timeout"];
    limits().set("a limit of the node " + source.path,
                 Map{{"timeout", timeout ? timeout->text : "nothing"},
                     {"retry", std::to_string(node.policies.retries)},
                     {"max_iterations", std::to_string(source.early.max_iterations)}});
  }

  // Adds the traits, limits and files of a workflow that the node at `path` includes.
  void note_included(const WorkflowSpec& included, const std::string& path) {
    for (const auto& [subject, aspects] : included.traits) workflow_.traits.set(subject + " in " + path, aspects);
    for (const auto& [subject, aspects] : included.limits) limits().set(subject + " in " + path, aspects);
    workflow_.traits.set("the params of " + path, Map{{"values", Value(included.params).to_json()}});
    const auto folder = std::filesystem::path(included.folder).lexically_relative(workflow_.folder);
    for (const auto& [script, content] : included.scripts)
      workflow_.scripts.set((folder / script).lexically_normal().string(), content);
    for (const std::string& file : included.files) {
      if (std::ranges::count(workflow_.files, file) == 0) workflow_.files.push_back(file);
    }
  }

  // The map that takes the limits of the node that is being read. See WorkflowSpec::limits.
  Map& limits() noexcept { return absorbs_failures_ ? workflow_.traits : workflow_.limits; }

  WorkflowSpec& workflow_;
  const LoadIncluded& load_;
  bool absorbs_failures_ = false;  // whether a failure of the node that is being read can become a result
};

}  // namespace

std::vector<std::vector<NodeKey>> keys_of_all_kinds() {
  std::vector<std::vector<NodeKey>> all;
  for (const KindSpec& kind : one_of_each_kind(std::type_identity<KindSpec>())) all.push_back(keys_of_kind(kind));
  return all;
}

std::vector<NodeSpec> read_top_nodes(const Yaml::Pointer& yaml, WorkflowSpec& workflow, const LoadIncluded& load) {
  return NodeReader(workflow, load).read_nodes(yaml, "");
}

}  // namespace cellflow::detail
