#pragma once

#include <cellflow/batch_node.hpp>
#include <cellflow/detail/function.hpp>
#include <memory>

namespace cellflow::detail {

// Returns the Function of a Graph::batch_node(). Its node must be asynchronous, and have a Route that sends on the
// pool.
std::unique_ptr<const Function> function_of_batches(BatchFunction function);

}  // namespace cellflow::detail
