#pragma once

#include <cellflow/value.hpp>
#include <functional>

#include "runtime/totals/groups.hpp"
#include "runtime/workflow/compiled_rows.hpp"

namespace cellflow::detail {

// Calls `write` with each row of a result that has totals, in the result's order. A row is a group's keys, and then its
// totals. Throws Error.
void for_each_total_row(const CompiledRows& rows, const Groups& groups, const std::function<void(const List&)>& write);

}  // namespace cellflow::detail
