#pragma once

#include <cellflow/detail/node_builder.hpp>
#include <memory>
#include <string>

#include "state/memory/memory_data.hpp"

namespace cellflow::detail {

// Makes the function of an update node, whose arguments are the memory and a value for the skill's handler. If `items`
// is not null, the value is a list, and the handler runs for each item in turn.
std::shared_ptr<const Function> make_memory_update(std::shared_ptr<const ManagerData> manager, std::string skill,
                                                   const UpdateItems* items);

// The same for ValueGraph::update().
std::shared_ptr<const Function> make_computed_update(std::shared_ptr<const ManagerData> manager, std::string skill,
                                                     std::unique_ptr<const Function> compute);

}  // namespace cellflow::detail
