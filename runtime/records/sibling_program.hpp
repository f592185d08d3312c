#pragma once

#include <filesystem>
#include <string>
#include <system_error>

namespace cellflow::detail {

// Returns the path of another of cellflow's programs if it is beside this one, and otherwise its name, for the PATH.
inline std::string sibling_program(const char* name) {
  std::error_code ignored;
  const std::filesystem::path beside = std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename(name);
  return std::filesystem::exists(beside, ignored) ? beside.string() : name;
}

}  // namespace cellflow::detail
