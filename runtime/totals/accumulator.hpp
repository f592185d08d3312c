#pragma once

#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "runtime/records/packed_values.hpp"
#include "runtime/totals/exact_sum.hpp"
#include "runtime/workflow/data_spec.hpp"

namespace cellflow::detail {

// What one aggregate has seen in one group. Every call must be for the same aggregate. Failures are thrown as Error.
class Accumulator {
 public:
  // Takes a value that is not null. Its items, if any, are still in `reader`. For count_distinct, which the caller
  // keeps the values of, it is given only those that are new.
  void add(Aggregate aggregate, const Packed& value, PackedReader& reader) {
    if (aggregate == Aggregate::count || aggregate == Aggregate::count_distinct) {
      reader.skip_parts(value);
    } else if (count_ != 0 && value.kind == PackedKind::integer && holds_int() && aggregate <= Aggregate::mean) {
      whole_sum_ += value.integer();
    } else {
      add_other(aggregate, value, reader);
    }
    ++count_;
  }

  void count_one() noexcept { ++count_; }

  // `later` has seen rows that come after all that this one has.
  void merge(Aggregate aggregate, Accumulator& later);

  Value result(Aggregate aggregate) const;

  // Returns roughly the memory that it holds beyond its own size.
  std::size_t held_bytes() const noexcept;

 private:
  bool holds_int() const noexcept { return ValueAccess::tag(held_) == Tag::integer; }
  void add_other(Aggregate aggregate, const Packed& value, PackedReader& reader);
  void add_to_sum(const Packed& value);
  void hold_if_beyond(Aggregate aggregate, Value value);
  void check_same_unit(const Value& other);
  Value sum_over(std::uint64_t divisor, bool is_mean) const;

  WideInt whole_sum_ = 0;  // of the ints, or of the nanoseconds of the durations
  Value held_;             // the value that is chosen so far; in a sum, the int 0 or a duration, which shows its unit
  std::uint64_t count_ = 0;
  std::unique_ptr<ExactSum> doubles_;  // null until a sum is given a double
};

}  // namespace cellflow::detail
