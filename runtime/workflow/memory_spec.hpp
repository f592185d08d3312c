// The `memory` of a workflow file.
#pragma once

#include <cellflow/memory_manager.hpp>
#include <cellflow/value.hpp>
#include <string>
#include <vector>

#include "runtime/workflow/yaml_tree.hpp"

namespace cellflow::detail {

struct MemorySpec {
  // The manager's only skill. Its handler takes a list of two maps, each by field: the new values, and the new items.
  static constexpr const char* skill = "update";

  // Reads the fields, and adds their traits. `yaml` may be null. Throws WorkflowError.
  static MemorySpec read(const Yaml::Pointer& yaml, Map& traits);

  // Returns the field's default. Throws WorkflowError if there is no such field.
  const Value& default_of(const std::string& field, const Where& where) const;

  Map defaults;  // by "layer.field"
  MemoryManager manager;
};

}  // namespace cellflow::detail
