#pragma once

#include <cellflow/detail/node_builder.hpp>
#include <memory>
#include <string>

#include "state/memory/memory_data.hpp"

namespace cellflow::detail {

// The function of an update node. With `items`, the handler runs for each item of `source` in turn.
std::shared_ptr<const Function> make_memory_update(std::shared_ptr<const ManagerData> manager, std::string skill,
                                                   const UpdateItems* items);

}  // namespace cellflow::detail
