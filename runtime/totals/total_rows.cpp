#include "runtime/totals/total_rows.hpp"

#include <algorithm>
#include <cellflow/error.hpp>
#include <utility>
#include <vector>

#include "runtime/expression/operators.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

// Returns whether the total uses an aggregate that has had no values.
bool uses_a_null(const std::string& total, const CompiledRows& rows, const List& values) noexcept {
  for (std::size_t i = rows.totals->key_count; i < values.size(); ++i) {
    if (values[i].is_null() && rows.outputs[i].first == total) return true;
  }
  return false;
}

List row_of_group(const CompiledRows& rows, const Groups& groups, std::size_t group) {
  const List values = groups.values_of(group);
  List row(values.begin(), values.begin() + static_cast<std::ptrdiff_t>(rows.totals->key_count));
  cel::Scope scope(nullptr, nullptr, nullptr);
  scope.extras = values.data();
  for (const auto& total : rows.total_terms) {
    try {
      Value value = total.second.term->value(scope);
      while (const auto* optional = object_in<OptionalValue>(value)) value = optional->value.value_or(Value());
      row.push_back(std::move(value));
    } catch (const Error& error) {
      if (uses_a_null(total.first, rows, values)) {
        row.emplace_back();
        continue;
      }
      row.resize(rows.totals->key_count);
      throw Error(error.what() + (row.empty() ? "" : ", in the group " + short_json(row)));
    }
  }
  return row;
}

// Returns the numbers of the groups in their order. Null comes last, and ties keep the order in which they appeared.
std::vector<std::size_t> sorted_groups(const CompiledRows& rows, const Groups& groups) {
  const std::vector<SortKey>& order = rows.totals->order;
  std::vector<std::size_t> numbers = groups.in_order();
  if (order.empty()) return numbers;
  List keys;
  keys.reserve(groups.size() * order.size());
  for (std::size_t group = 0; group < groups.size(); ++group) {
    const List row = row_of_group(rows, groups, group);
    for (const SortKey& key : order) keys.push_back(row[key.column]);
  }
  const auto comes_first = [&](std::size_t left, std::size_t right) {
    for (std::size_t i = 0; i < order.size(); ++i) {
      const Value& first = keys[(left * order.size()) + i];
      const Value& second = keys[(right * order.size()) + i];
      if (first.is_null() != second.is_null()) return second.is_null();
      if (first.is_null()) continue;
      if (is_exactly_before(first, second)) return !order[i].descends;
      if (is_exactly_before(second, first)) return order[i].descends;
    }
    return false;
  };
  try {
    std::ranges::stable_sort(numbers, comes_first);
  } catch (const Error& error) {
    throw Error("results." + rows.result + ".order_by: " + error.what());
  }
  return numbers;
}

}  // namespace

void for_each_total_row(const CompiledRows& rows, const Groups& groups, const std::function<void(const List&)>& write) {
  std::vector<std::size_t> numbers = sorted_groups(rows, groups);
  numbers.resize(std::min<std::uint64_t>(numbers.size(), rows.totals->limit));
  for (const std::size_t group : numbers) write(row_of_group(rows, groups, group));
}

}  // namespace cellflow::detail
