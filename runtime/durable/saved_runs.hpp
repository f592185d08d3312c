// Lists, copies and deletes durable runs. The members of Runtime that have the same names say what each one does.
#pragma once

#include <cellflow/history.hpp>
#include <cellflow/options.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/durable/durable_store.hpp"

namespace cellflow::detail {

std::optional<SavedRun> saved_run(DurableStore& durable, const std::string& request_id);
std::vector<SavedRun> saved_runs(DurableStore& durable);
std::string fork_run(DurableStore& durable, const std::string& request_id, std::uint64_t sequence,
                     const ForkOptions& options);
void discard_run(DurableStore& durable, const std::string& request_id);

}  // namespace cellflow::detail
