#pragma once

#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/totals/accumulator.hpp"
#include "runtime/totals/key_index.hpp"
#include "runtime/workflow/compiled_rows.hpp"

namespace cellflow::detail {

// The groups that some rows of one result fall into. Nothing depends on the order in which rows are added, or on how
// they were divided among the Groups that are merged. Failures are thrown as an Error that names the result.
//
// Threads: one at a time.
class Groups {
 public:
  // `rows` must have totals, and must outlive this object.
  explicit Groups(const CompiledRows& rows);

  // Takes all the rows of the record that has this index in the input. A row is a packed value for each output.
  void add(std::string_view rows, std::uint64_t record);

  // Leaves `other` in no useful state.
  void merge(Groups& other);

  std::size_t size() const noexcept { return groups_.size(); }
  std::size_t bytes() const noexcept;

  // Returns the numbers of the groups, in the order in which they first appear in the input.
  std::vector<std::size_t> in_order() const;

  // Returns a group's keys, and then its aggregates.
  List values_of(std::size_t group) const;

 private:
  std::size_t group_for(std::string_view canonical, std::string_view spelled, RowPlace place);
  void note_first_row(std::size_t group, std::string_view spelled, RowPlace place);
  void measure_held_values() noexcept;
  std::string_view spelled_keys(std::size_t group) const noexcept;
  void add_distinct(std::size_t group, std::size_t aggregate, std::string_view value);
  void add_row(PackedReader& reader, RowPlace place);
  [[noreturn]] void refuse(std::size_t aggregate, const std::string& problem) const;

  Accumulator& accumulator(std::size_t group, std::size_t aggregate) noexcept {
    return accumulators_[(group * totals_.aggregates.size()) + aggregate];
  }

  const CompiledRows& rows_;
  const TotalsSpec& totals_;
  KeyIndex groups_;                     // by their packed keys, in which equal values are spelled alike
  std::vector<std::string> spellings_;  // how a group's first row has its keys; empty or absent if that is the same
  std::vector<RowPlace> first_rows_;
  std::vector<Accumulator> accumulators_;
  KeyIndex distinct_;  // for count_distinct: the position of an accumulator, followed by a value that it has counted
  std::size_t held_bytes_ = 0;
  std::size_t unmeasured_bytes_ = 0;  // of the rows that have been added since held_bytes_ was measured
  std::string scratch_;
};

}  // namespace cellflow::detail
