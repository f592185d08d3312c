#pragma once

#include <string>

#include "runtime/cli/commands.hpp"

namespace cellflow::detail {

// Throws Error if the run would write a file that it also reads, or write one file for two purposes. Two names for one
// file count as the same file.
void check_distinct_files(const RunFlags& flags, const WorkflowSpec& spec);

// Throws Error if `output` is the database, or one of the files that are kept beside the database.
void check_not_the_database(const std::string& output, const std::string& database);

}  // namespace cellflow::detail
