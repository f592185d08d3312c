// Checks that a value can be restored from a checkpoint as what it is.
#pragma once

#include <cellflow/value.hpp>

#include "runtime/graph/plan_data.hpp"
#include "state/encoding/expression_values.hpp"

namespace cellflow::detail {

inline void refuse_objects(const Value& value) {
  if (value.kind() == Value::Kind::list) {
    for (const Value& item : value.as_list()) refuse_objects(item);
  } else if (value.kind() == Value::Kind::map) {
    for (const auto& entry : value.as_map()) refuse_objects(entry.second);
  } else if (value.kind() == Value::Kind::object && !is_expression_value(value)) {
    throw TypeError("a Value that holds a " + type_name(*ValueAccess::box(value)->type()->info) +
                    " would be restored as plain data; use that type itself, or call plain() on the Value");
  }
}

// Returns `value` if a checkpoint may hold it. Throws TypeError if not.
inline const Value& savable(const Value& value, const VariableType& type) {
  if (type.dynamic) refuse_objects(value);
  return value;
}

}  // namespace cellflow::detail
