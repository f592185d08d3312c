// The parts of a workflow file that say what is looked up, what is written, and what is tested.
#pragma once

#include <array>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/workflow/spec_parts.hpp"

namespace cellflow::detail {

struct TableSpec {
  Name name;
  Value entries;  // a map from each key
};

// The rows that one record gives.
struct RowsSpec {
  Assignments each{};
  std::optional<Expression> where{};   // only a result has this, which chooses among the rows
  std::optional<Expression> record{};  // is set for `keep: all`
  std::vector<std::string> kept{};     // the columns that `keep` lists; they are the first of the outputs
  Assignments outputs{};
};

// The order is that of aggregate_names.
enum class Aggregate : std::uint8_t { count, sum, mean, min, max, count_distinct, first, last };

inline constexpr std::array aggregate_names{"count", "sum", "mean", "min", "max", "count_distinct", "first", "last"};

struct SortKey {
  std::size_t column;  // among the keys and then the totals
  bool descends;
};

// The outputs of a result that has totals are the keys of its group, and then the argument of each aggregate.
struct TotalsSpec {
  std::size_t key_count = 0;
  std::vector<Aggregate> aggregates{};
  Assignments totals{};  // in which the name "@0" stands for the first aggregate, and so on
  std::vector<SortKey> order{};
  std::uint64_t limit = UINT64_MAX;
};

struct ResultSpec {
  Name name;
  RowsSpec rows{};
  std::optional<TotalsSpec> totals{};
};

struct MockSpec {
  Name node;  // its name, or its path such as "lines.price"
  Value value{};
  std::optional<std::string> error{};
};

// One of a workflow's tests. It has either `expected` or `error`.
struct TestSpec {
  Name name;
  Map input{};
  Map params{};
  std::vector<MockSpec> mocks{};
  Map memory{};                                // the fields that start with another value than their default
  std::optional<std::vector<Map>> expected{};  // some outputs of each row; a dropped record has no rows
  std::vector<std::pair<Name, std::vector<Map>>> results{};  // the same for some of the results
  std::optional<std::string> error{};
};

}  // namespace cellflow::detail
