// The compiled expressions of a RowsSpec. Those for a record all read the arguments of one Binder.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/expression/compiler.hpp"
#include "runtime/workflow/data_spec.hpp"
#include "runtime/workflow/expression_functions.hpp"

namespace cellflow::detail {

struct CompiledRows {
  std::string result{};  // the result's name, or empty for the main output
  const RowsSpec* spec = nullptr;
  NamedTerms lists{};  // the items of list i are the local cel::deepest_macro + i
  std::optional<cel::Compiled> where{};
  std::optional<cel::Compiled> record{};
  NamedTerms outputs{};

  const TotalsSpec* totals = nullptr;
  NamedTerms total_terms{};  // their extras are a group's keys, and then its aggregates
};

}  // namespace cellflow::detail
