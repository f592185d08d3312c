#pragma once

#include "runtime/cli/commands.hpp"

namespace cellflow::detail {

// Throws Error if a file that the run would write is one that it reads, or writes as something else; under any name.
void check_distinct_files(const RunFlags& flags, const WorkflowSpec& spec);

void check_not_the_database(const std::string& output, const std::string& database);

}  // namespace cellflow::detail
