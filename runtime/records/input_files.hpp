#pragma once

#include <optional>
#include <string>
#include <vector>

namespace cellflow::detail {

// Returns the files that `given` names, in the order of their names, and each once. An item is a file, "-", a folder or
// a pattern. Adds to `notes` what it leaves out. Throws InputError if a folder or a pattern gives no file.
std::vector<std::string> find_input_files(const std::vector<std::string>& given, std::vector<std::string>& notes);

// Returns the folder among `given`, if any, in which find_input_files() would find `path` once that exists.
std::optional<std::string> folder_that_holds(const std::vector<std::string>& given, const std::string& path);

}  // namespace cellflow::detail
