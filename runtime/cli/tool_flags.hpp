// The commands that describe cellflow to editors, shells and man. Only command_line.cpp includes this.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "runtime/cli/command_help.hpp"
#include "runtime/cli/flag_helpers.hpp"
#include "runtime/workflow/json_schema.hpp"

namespace cellflow::detail {

inline FlagHelp help_of_flag(const CLI::Option& option) {
  FlagHelp flag{.names = {},
                .value = option.get_items_expected_max() == 0 ? "" : option.get_type_name(),
                .text = option.get_description(),
                .is_required = option.get_required(),
                .takes_several = option.get_items_expected_max() > 1};
  for (const std::string& name : option.get_snames()) flag.names.push_back('-' + name);
  for (const std::string& name : option.get_lnames()) flag.names.push_back("--" + name);
  if (flag.names.empty()) flag.names.push_back(option.get_name());
  return flag;
}

inline CommandHelp help_of_command(const CLI::App& app) {
  CommandHelp command{.name = app.get_name(), .summary = app.get_description(), .footer = app.get_footer()};
  for (const CLI::Option* option : app.get_options()) command.flags.push_back(help_of_flag(*option));
  for (const CLI::App* inner : app.get_subcommands({})) command.commands.push_back(help_of_command(*inner));
  return command;
}

inline void add_tool_commands(CLI::App& app, Action& action) {
  struct Flags {
    std::string (*completion)(const CommandHelp&) = nullptr;
    std::string folder;
  };
  const auto flags = std::make_shared<Flags>();
  const auto add = [&](const char* name, const char* help, const std::string& example,
                       const Action& chosen) -> CLI::App& {
    CLI::App* const command = app.add_subcommand(name, help)->callback([&action, chosen] { action = chosen; });
    return *command->footer("Example:\n  cellflow " + std::string(name) + ' ' + example);
  };
  add("schema", "Prints a JSON Schema for workflow files, for editors", "> cellflow.schema.json",
      [] { return print(workflow_json_schema().to_json() + '\n'); });
  CLI::App& completion = add("completion", "Prints a script that completes these commands in a shell",
                             "bash > ~/.local/share/bash-completion/completions/cellflow",
                             [&app, flags] { return print(flags->completion(help_of_command(app))); });
  add_choice(completion, "SHELL", flags->completion, {{"bash", bash_completion}, {"zsh", zsh_completion}}, "The shell")
      ->required();
  CLI::App& man = add("man", "Writes the man pages of these commands", "~/.local/share/man/man1", [&app, flags] {
    write_man_pages(help_of_command(app), flags->folder);
    return Exit::ok;
  });
  man.add_option("FOLDER", flags->folder, "It is made if it is missing")->required()->check(not_empty);
}

}  // namespace cellflow::detail
