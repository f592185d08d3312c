#include "runtime/cli/commands.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cellflow/detail/json_writer.hpp>
#include <cellflow/error.hpp>
#include <cellflow/version.hpp>
#include <iostream>
#include <set>
#include <string_view>

#include "runtime/expression/compiler.hpp"
#include "runtime/graph/diagram.hpp"
#include "runtime/records/output_file.hpp"
#include "runtime/records/sibling_program.hpp"
#include "runtime/text/characters.hpp"
#include "runtime/text/text_fields.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

// A plugin is never unloaded, since its functions are needed for as long as the program runs.
void load_plugin(const std::string& path, Functions& functions) {
  void* library = dlopen((path.find('/') == std::string::npos ? "./" + path : path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has started yet
    throw Error(std::string("cannot load the plugin ") + dlerror());
  }
  auto* const add_functions = reinterpret_cast<decltype(&cellflow_register)>(dlsym(library, "cellflow_register"));
  if (add_functions == nullptr) throw Error(path + " is not a plugin, since it does not define cellflow_register()");
  auto* const version = reinterpret_cast<decltype(&cellflow_detail_version)>(dlsym(library, "cellflow_detail_version"));
  const std::string built_for = version != nullptr ? version() : "another release";
  if (built_for != CELLFLOW_VERSION)
    throw Error(path + " was built with the headers of " + built_for +
                "; build it again with those of " CELLFLOW_VERSION);
  add_functions(functions);
}

BatchPlan checked_plan(const Flow& flow) {
  BatchPlan plan = BatchPlan::make(*flow.spec, flow.params, flow.functions, {.runs = false});
  for (const std::string& warning : plan.warnings) std::cerr << warning << '\n';
  return plan;
}

TableFiles table_files_of(const FlowFlags& flags) {
  TableFiles files;
  for (const std::string& table : flags.tables) {
    const auto [name, file] = name_and_file("--table", table);
    files[name] = file;
  }
  return files;
}

}  // namespace

std::pair<std::string, std::string> name_and_file(const std::string& flag, const std::string& value) {
  const std::size_t equals = value.find('=');
  if (equals == std::string::npos || equals == 0 || equals + 1 == value.size())
    throw Error(flag + " takes NAME=FILE, not " + shown(value));
  return {value.substr(0, equals), value.substr(equals + 1)};
}

Exit print(const std::string& text) {
  OutputFile("-").write(text, {});
  return Exit::ok;
}

Flow::Flow(const FlowFlags& flags) : spec(read_workflow(flags.path, table_files_of(flags))) {
  Map given;
  for (const std::string& param : flags.params) {
    const std::size_t equals = param.find('=');
    if (equals == std::string::npos || !is_utf8(param))
      throw Error("--param takes NAME=VALUE in UTF-8, not " + shown(param));
    given.set(param.substr(0, equals), param.substr(equals + 1));
  }
  params = params_of(*spec, given, true);
  for (const std::string& plugin : flags.plugins) load_plugin(plugin, functions);
}

std::vector<Flow> Flow::read_all(const std::vector<std::string>& paths, const FlowFlags& flags) {
  std::vector<Flow> flows;
  std::set<std::string> unused(flags.params.begin(), flags.params.end());
  unused.insert(flags.tables.begin(), flags.tables.end());
  for (const std::string& path : paths) {
    FlowFlags own{.path = path, .params = {}, .plugins = flags.plugins, .tables = {}};
    const auto take = [&](const char* section, const std::vector<std::string>& given, std::vector<std::string>& taken) {
      const std::vector<std::string> names = given.empty() ? given : names_in_section(path, section);
      for (const std::string& flag : given) {
        const bool is_last_chance = &path == &paths.back() && unused.contains(flag);  // It then gives the usual error.
        if (std::ranges::count(names, flag.substr(0, flag.find('='))) == 0 && !is_last_chance) continue;
        taken.push_back(flag);
        unused.erase(flag);
      }
    };
    take("params", flags.params, own.params);
    take("tables", flags.tables, own.tables);
    flows.emplace_back(own);
  }
  return flows;
}

void start_server_program(char** argv) {
  execvp(sibling_program("cellflow-serve").c_str(), argv);
  throw Error(
      "serve needs the program cellflow-serve, which is built where cpp-httplib is installed; on Debian: "
      "apt-get install libcpp-httplib-dev libssl-dev libbrotli-dev pkgconf");
}

Exit check_command(const FlowFlags& flags) {
  const Flow flow(flags);
  checked_plan(flow);
  return print(flags.path + ": ok\n");
}

Exit graph_command(const FlowFlags& flags, bool mermaid) {
  const Flow flow(flags);
  const BatchPlan plan = checked_plan(flow);
  return print(mermaid ? to_mermaid(plan.outline) : to_dot(flow.spec->name, plan.outline));
}

Exit eval_command(const std::string& expression) {
  std::string json;
  try {
    JsonWriter::exact(json).value(cel::evaluate(expression));
  } catch (const cel::SourceError& error) {
    std::cerr << "cellflow: at character "
              << cel::count_characters(std::string_view(expression).substr(0, error.offset)) + 1 << ": " << error.what()
              << '\n';
    return Exit::records_failed;
  } catch (const Error& error) {
    std::cerr << "cellflow: " << error.what() << '\n';
    return Exit::records_failed;
  }
  return print(json + '\n');
}

}  // namespace cellflow::detail
