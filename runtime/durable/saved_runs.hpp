// Lists, copies, cancels and deletes durable runs. The members of Runtime that have the same names say what each one
// does.
#pragma once

#include <cellflow/history.hpp>
#include <cellflow/options.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/durable/durable_store.hpp"

namespace cellflow::detail {

class HeldSession;

std::optional<SavedRun> saved_run(DurableStore& durable, const std::string& request_id);
std::vector<SavedRun> saved_runs(DurableStore& durable, const SavedRunFilter& filter);
std::string fork_run(DurableStore& durable, const std::string& request_id, std::uint64_t sequence,
                     const ForkOptions& options);
bool cancel_run(DurableStore& durable, const std::string& request_id);
void discard_run(DurableStore& durable, const std::string& request_id);

// Returns the record of a run that has only this request so far.
RunRecord record_of_request(const SavedRequest& request);

// Erases the timer of a run that will not go on by itself, and takes it out of its session. `session` may be null.
void let_go(Changes& changes, RunRecord& record, HeldSession* session);

}  // namespace cellflow::detail
