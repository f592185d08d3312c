#pragma once

#include <cellflow/history.hpp>
#include <cstdint>
#include <optional>
#include <string>

#include "runtime/durable/durable_store.hpp"

namespace cellflow::detail {

// Deletes the session's versions before `first_kept`, and the durable runs that started from them. It keeps
// whatever a resume still needs.
void prune_session(DurableStore& durable, const std::string& id, std::uint64_t first_kept);

// Does what Runtime::prune() says. Returns the time of the oldest thing that a later cutoff could delete.
std::optional<Time> prune_before(DurableStore& durable, Time cutoff);

}  // namespace cellflow::detail
