#pragma once

#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "runtime/records/packed_values.hpp"
#include "runtime/totals/exact_sum.hpp"
#include "runtime/workflow/data_spec.hpp"

namespace cellflow::detail {

// Orders rows as the input has them: by their record, and then among the rows of that record.
using RowPlace = WideInt;

// As cel::is_before(), but an int is not rounded to be compared with a double, so that equal values are all equal to
// each other. Throws Error.
bool is_exactly_before(const Value& left, const Value& right);

// What one aggregate has seen in one group, which does not depend on the order in which it has seen it. Every call
// must be for the same aggregate. Failures are thrown as Error.
class Accumulator {
 public:
  // Takes a value that is not null. Its items, if any, are still in `reader`. For count_distinct, which the caller
  // keeps the values of, it is given only those that are new.
  void add(Aggregate aggregate, const Packed& value, PackedReader& reader, RowPlace place) {
    const bool adds_to_numbers = aggregate <= Aggregate::mean && holds_int();
    if (aggregate == Aggregate::count || aggregate == Aggregate::count_distinct) {
      reader.skip_parts(value);
    } else if (adds_to_numbers && value.kind == PackedKind::integer) {
      sum_or_place_ += value.integer();
    } else if (adds_to_numbers && value.kind == PackedKind::real && doubles_) {
      doubles_->add(value.real());
    } else {
      add_other(aggregate, value, reader, place);
    }
    ++count_;
  }

  void count_one() noexcept { ++count_; }

  // Leaves `other` in no useful state.
  void merge(Aggregate aggregate, Accumulator& other);

  Value result(Aggregate aggregate) const;

  // Returns roughly the memory that it holds beyond its own size.
  std::size_t held_bytes() const noexcept;

 private:
  bool holds_int() const noexcept { return ValueAccess::tag(held_) == Tag::integer; }
  void add_other(Aggregate aggregate, const Packed& value, PackedReader& reader, RowPlace place);
  void add_to_sum(const Packed& value);
  bool surely_stays(Aggregate aggregate, const Packed& value, RowPlace place) const noexcept;
  void hold_if_better(Aggregate aggregate, Value value, RowPlace place);
  void check_same_unit(const Value& other);
  Value sum_over(std::uint64_t divisor, bool is_mean) const;

  // In a sum, that of the ints or of the nanoseconds of the durations. Otherwise, the place of held_.
  WideInt sum_or_place_ = 0;

  Value held_;  // the value that is chosen so far; in a sum, the int 0 or a duration, which shows its unit
  std::uint64_t count_ = 0;
  std::unique_ptr<ExactSum> doubles_;  // null until a sum is given a double
};

}  // namespace cellflow::detail
