// The man pages of `cellflow`, in roff.
#include <cellflow/version.hpp>
#include <filesystem>
#include <fstream>
#include <string>
#include <system_error>

#include "runtime/cli/command_help.hpp"
#include "runtime/records/output_file.hpp"

namespace cellflow::detail {
namespace {

// The \& keeps a line that starts with a dot from being taken for a request.
std::string as_roff(const std::string& text) {
  std::string roff = "\\&";
  for (const char letter : text) {
    switch (letter) {
      case '\\': roff += "\\e"; break;
      case '-': roff += "\\-"; break;
      case '\'': roff += "\\(aq"; break;
      case '`': roff += "\\(ga"; break;
      case '\n': roff += "\n\\&"; break;
      default: roff += letter;
    }
  }
  return roff;
}

std::string in_bold(const std::string& text) { return "\\fB" + as_roff(text) + "\\fR"; }
std::string in_italics(const std::string& text) { return "\\fI" + as_roff(text) + "\\fR"; }

std::string heading_of_flag(const FlagHelp& flag) {
  if (flag.is_by_position()) return in_italics(flag.names[0]) + (flag.takes_several ? "..." : "");
  std::string heading;
  for (const std::string& name : flag.names) heading += (heading.empty() ? "" : ", ") + in_bold(name);
  return flag.value.empty() ? heading : heading + ' ' + in_italics(flag.value);
}

std::string synopsis_of(const CommandHelp& command) {
  if (!command.commands.empty()) return in_italics("COMMAND") + " ...";
  std::string text;
  for (const FlagHelp& flag : command.flags) {
    if (flag.is_required) {
      text += heading_of_flag(flag) + ' ';
    } else if (flag.is_by_position()) {
      text += '[' + heading_of_flag(flag) + "] ";
    }
  }
  return text + '[' + in_italics("OPTIONS") + ']';
}

// `call` is how the command is typed, and `title` the name of its page.
std::string man_page(const CommandHelp& command, const std::string& call, const std::string& title) {
  std::string page = ".TH " + title + " 1 \"\" \"cellflow " CELLFLOW_VERSION "\"\n.nh\n.ad l\n";
  page += ".SH NAME\n" + title + " \\- " + as_roff(command.summary) + '\n';
  page += ".SH SYNOPSIS\n" + in_bold(call) + ' ' + synopsis_of(command) + '\n';
  if (!command.commands.empty()) page += ".SH COMMANDS\n";
  for (const CommandHelp& inner : command.commands)
    page += ".TP\n" + in_bold(title + '-' + inner.name) + "(1)\n" + as_roff(inner.summary) + '\n';
  page += ".SH OPTIONS\n";
  for (const FlagHelp& flag : command.flags) page += ".TP\n" + heading_of_flag(flag) + '\n' + as_roff(flag.text) + '\n';
  page += ".SH NOTES\n.nf\n" + as_roff(command.footer) + "\n.fi\n";
  return page + ".SH SEE ALSO\nThe manual is installed in share/doc/cellflow. It starts at README.md.\n";
}

void write_man_page(const std::filesystem::path& path, const std::string& text) {
  std::ofstream file(path);
  file << text;
  file.close();
  if (!file) throw OutputError("cannot write " + path.string());
}

}  // namespace

void write_man_pages(const CommandHelp& program, const std::string& folder) {
  const std::filesystem::path place = folder;
  std::error_code ignored;  // The first write then fails.
  std::filesystem::create_directories(place, ignored);
  write_man_page(place / (program.name + ".1"), man_page(program, program.name, program.name));
  for (const CommandHelp& command : program.commands) {
    const std::string title = program.name + '-' + command.name;
    write_man_page(place / (title + ".1"), man_page(command, program.name + ' ' + command.name, title));
  }
}

}  // namespace cellflow::detail
