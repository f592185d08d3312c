// Scripts that complete the commands and flags of `cellflow` in a shell.
#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/cli/command_help.hpp"

namespace cellflow::detail {
namespace {

// Returns the words of a value such as "dot|mermaid" with spaces between them, or nothing if it is no such choice.
std::string words_to_offer(const FlagHelp& flag) {
  if (flag.value.find('|') == std::string::npos) return "";
  std::string words = flag.value;
  std::ranges::replace(words, '|', ' ');
  return words;
}

bool takes_a_path(const FlagHelp& flag) {
  const std::vector<std::string> paths{"FILE", "LIB", "FLOW", "INPUT", "DB", "FOLDER"};
  return std::ranges::count(paths, flag.is_by_position() ? flag.names[0] : flag.value) != 0;
}

std::string bash_case(const CommandHelp& command) {
  std::string after_flags;
  std::string flags;
  std::string by_position;
  for (const FlagHelp& flag : command.flags) {
    if (flag.is_by_position()) {
      by_position += words_to_offer(flag);
      continue;
    }
    for (const std::string& name : flag.names) {
      flags += (flags.empty() ? "" : " ") + name;
      if (flag.value.empty()) continue;
      after_flags += "        " + name + ") words='" + words_to_offer(flag) + "' ;;\n";
    }
  }
  return "    " + command.name + ")\n      case $before in\n" + after_flags +
         "        *) [[ $word == -* ]] && words='" + flags + "' || words='" + by_position +
         "' ;;\n      esac\n      ;;\n";
}

// Returns the text as it must stand between single quotes, with a backslash before each of the `special` letters.
std::string escaped_for_zsh(const std::string& text, std::string_view special) {
  std::string escaped;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) escaped += '\\';
    if (letter == '\'') escaped += R"('\')";
    escaped += letter == '\n' ? ' ' : letter;
  }
  return escaped;
}

std::string zsh_action(const FlagHelp& flag) {
  if (takes_a_path(flag)) return "_files";
  const std::string words = words_to_offer(flag);
  return words.empty() ? " " : '(' + words + ')';
}

std::string zsh_case(const CommandHelp& command) {
  std::string text = "    " + command.name + ") _arguments";
  for (const FlagHelp& flag : command.flags) {
    for (const std::string& name : flag.names) {
      text += flag.takes_several ? " \\\n      '*" : " \\\n      '";
      if (flag.is_by_position()) {
        text += ':' + name + ':' + zsh_action(flag);
      } else {
        text += name + '[' + escaped_for_zsh(flag.text, R"([]\)") + ']';
        if (!flag.value.empty()) text += ':' + flag.value + ':' + zsh_action(flag);
      }
      text += '\'';
    }
  }
  return text + " ;;\n";
}

}  // namespace

// Where there are no words to offer, bash completes the names of files.
std::string bash_completion(const CommandHelp& program) {
  std::string names = "--help --version";
  std::string cases;
  for (const CommandHelp& command : program.commands) {
    names += ' ' + command.name;
    cases += bash_case(command);
  }
  return "# shellcheck shell=bash\n"
         "_cellflow() {\n"
         "  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} words=''\n"
         "  case ${COMP_WORDS[1]} in\n" +
         cases +
         "  esac\n"
         "  ((COMP_CWORD > 1)) || words='" +
         names +
         "'\n"
         "  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
         "}\n"
         "complete -o default -F _cellflow cellflow\n";
}

std::string zsh_completion(const CommandHelp& program) {
  std::string names;
  std::string cases;
  for (const CommandHelp& command : program.commands) {
    names += "\n    '" + command.name + ':' + escaped_for_zsh(command.summary, R"(\)") + '\'';
    cases += zsh_case(command);
  }
  return "#compdef cellflow\n"
         "if ((CURRENT == 2)); then\n"
         "  local -a names=(" +
         names +
         ")\n"
         "  _describe command names\n"
         "else\n"
         "  shift words\n"
         "  ((CURRENT--))\n"
         "  case $words[1] in\n" +
         cases + "  esac\nfi\n";
}

}  // namespace cellflow::detail
