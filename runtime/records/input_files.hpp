#pragma once

#include <string>
#include <vector>

namespace cellflow::detail {

// Returns the files that `given` names, in the order of their names, and each once. An item is a file, "-", a folder or
// a pattern. Adds to `notes` what it leaves out. Throws InputError if a folder or a pattern gives no file.
std::vector<std::string> find_input_files(const std::vector<std::string>& given, std::vector<std::string>& notes);

}  // namespace cellflow::detail
