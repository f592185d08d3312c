#pragma once

#include <cellflow/value.hpp>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/totals/accumulator.hpp"
#include "runtime/totals/key_index.hpp"
#include "runtime/workflow/compiled_rows.hpp"

namespace cellflow::detail {

// The groups that some rows of one result fall into, in the order in which they first appear. Threads each fill their
// own, and those are merged in the order of the input. Nothing depends on how the rows were divided. Failures are
// thrown as an Error that names the result.
//
// Threads: one at a time.
class Groups {
 public:
  // `rows` must have totals, and must outlive this object.
  explicit Groups(const CompiledRows& rows);

  // Takes whole rows. A row is a packed value for each output.
  void add(std::string_view rows);

  // `later` has rows that come after all of this one's. It is left in no useful state.
  void merge(Groups& later);

  std::size_t size() const noexcept { return groups_.size(); }
  std::size_t bytes() const noexcept;

  // Returns a group's keys, and then its aggregates.
  List values_of(std::size_t group) const;

 private:
  std::size_t group_for(std::string_view canonical, std::string_view spelled);
  std::string_view spelled_keys(std::size_t group) const noexcept;
  void add_distinct(std::size_t group, std::size_t aggregate, std::string_view value);
  void add_row(PackedReader& reader);
  [[noreturn]] void refuse(std::size_t aggregate, const std::string& problem) const;

  Accumulator& accumulator(std::size_t group, std::size_t aggregate) noexcept {
    return accumulators_[(group * totals_.aggregates.size()) + aggregate];
  }

  const CompiledRows& rows_;
  const TotalsSpec& totals_;
  KeyIndex groups_;                     // by their packed keys, in which equal values are spelled alike
  std::vector<std::string> spellings_;  // how a group's first row has its keys; empty or absent if that is the same
  std::vector<Accumulator> accumulators_;
  KeyIndex distinct_;  // for count_distinct: the position of an accumulator, followed by a value that it has counted
  std::size_t held_bytes_ = 0;
  std::string scratch_;
};

}  // namespace cellflow::detail
