// The commands and flags that the parser knows, as plain data, and what is generated from them.
#pragma once

#include <string>
#include <vector>

namespace cellflow::detail {

struct FlagHelp {
  std::vector<std::string> names;  // such as "-o" and "--output"; or for an argument by position, one such as "FLOW"
  std::string value;               // what follows the flag, such as "FILE" or "dot|mermaid"; empty if nothing does
  std::string text;
  bool is_required = false;
  bool takes_several = false;

  bool is_by_position() const noexcept { return !names[0].starts_with('-'); }
};

struct CommandHelp {
  std::string name;
  std::string summary;
  std::string footer;
  std::vector<FlagHelp> flags{};
  std::vector<CommandHelp> commands{};
};

std::string bash_completion(const CommandHelp& program);
std::string zsh_completion(const CommandHelp& program);

// Writes cellflow.1, and a page such as cellflow-run.1 for each command. It makes the folder. Throws OutputError.
void write_man_pages(const CommandHelp& program, const std::string& folder);

}  // namespace cellflow::detail
