#pragma once

#include <cellflow/value.hpp>

namespace cellflow::detail {

// Returns a JSON Schema (draft 7) for workflow files. It has their keys and the forms of their values, but does not
// look into expressions.
Value workflow_json_schema();

}  // namespace cellflow::detail
