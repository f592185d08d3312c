#include "runtime/totals/accumulator.hpp"

#include <cellflow/error.hpp>
#include <cmath>
#include <functional>
#include <utility>

#include "runtime/expression/operators.hpp"
#include "runtime/expression/term.hpp"
#include "runtime/records/unpacking.hpp"

namespace cellflow::detail {
namespace {

bool is_a_sum(Aggregate aggregate) noexcept { return aggregate == Aggregate::sum || aggregate == Aggregate::mean; }

// Returns true only if `value` is surely not beyond `held`, which spares making a Value of it.
template <class Beyond>
bool is_within(const Packed& value, const Value& held, Beyond is_beyond) noexcept {
  if (value.kind == PackedKind::integer && cel::is_int(held))
    return !is_beyond(value.integer(), read<std::int64_t>(held));
  if (value.kind == PackedKind::real && cel::is_double(held)) return !is_beyond(value.real(), read<double>(held));
  return value.kind == PackedKind::text && cel::is_string(held) && !is_beyond(value.text, held.as_string());
}

}  // namespace

void Accumulator::check_same_unit(const Value& other) {
  if (held_.is_null()) held_ = other;
  if (is_object(held_) != is_object(other)) throw Error("it has both numbers and durations");
}

void Accumulator::add_to_sum(const Packed& value) {
  if (value.kind == PackedKind::time_span) {
    if (!is_object(held_)) check_same_unit(Value::of(TimeSpan{}));
  } else if (!holds_int()) {
    check_same_unit(0);
  }
  if (value.kind == PackedKind::real) {
    if (!doubles_) doubles_ = std::make_unique<ExactSum>();
    doubles_->add(value.real());
  } else {
    whole_sum_ += value.kind == PackedKind::big_unsigned ? WideInt{value.bits} : WideInt{value.integer()};
  }
}

// Of equal values, the first stays.
void Accumulator::hold_if_beyond(Aggregate aggregate, Value value) {
  if (held_.is_null() || (aggregate == Aggregate::min ? cel::is_before(value, held_) : cel::is_before(held_, value)))
    held_ = std::move(value);
}

void Accumulator::add_other(Aggregate aggregate, const Packed& value, PackedReader& reader) {
  if (is_a_sum(aggregate)) {
    add_to_sum(value);
  } else if (aggregate == Aggregate::min || aggregate == Aggregate::max) {
    const bool stays =
        aggregate == Aggregate::min ? is_within(value, held_, std::less()) : is_within(value, held_, std::greater());
    if (!stays) hold_if_beyond(aggregate, unpacked_value(value, reader));
  } else if (aggregate == Aggregate::last || count_ == 0) {
    held_ = unpacked_value(value, reader);
  } else {
    reader.skip_parts(value);
  }
}

void Accumulator::merge(Aggregate aggregate, Accumulator& later) {
  if (later.count_ == 0 || aggregate == Aggregate::count_distinct) return;
  if (is_a_sum(aggregate)) {
    check_same_unit(later.held_);
    whole_sum_ += later.whole_sum_;
    if (doubles_ && later.doubles_) doubles_->add(*later.doubles_);
    if (!doubles_) doubles_ = std::move(later.doubles_);
  } else if (aggregate == Aggregate::min || aggregate == Aggregate::max) {
    hold_if_beyond(aggregate, std::move(later.held_));
  } else if (aggregate == Aggregate::last || count_ == 0) {
    held_ = std::move(later.held_);
  }
  count_ += later.count_;
}

Value Accumulator::sum_over(std::uint64_t divisor, bool is_mean) const {
  if (is_object(held_) || (!doubles_ && !is_mean)) {
    const WideInt whole = whole_sum_ / divisor;
    if (whole < INT64_MIN || whole > INT64_MAX)
      throw Error(is_object(held_) ? "the sum is longer than 292 years"
                                   : "the sum is too large for an int; sum double(x)");
    return is_object(held_) ? Value::of(TimeSpan{static_cast<std::int64_t>(whole)})
                            : Value(static_cast<std::int64_t>(whole));
  }
  ExactSum all = doubles_ ? *doubles_ : ExactSum();
  all.add_integer(whole_sum_);
  return all.rounded() / static_cast<double>(divisor);
}

Value Accumulator::result(Aggregate aggregate) const {
  if (aggregate == Aggregate::count || aggregate == Aggregate::count_distinct) return count_;
  if (count_ == 0 || !is_a_sum(aggregate)) return held_;
  return aggregate == Aggregate::mean ? sum_over(count_, true) : sum_over(1, false);
}

std::size_t Accumulator::held_bytes() const noexcept {
  constexpr std::size_t bytes_of_sum = 80;
  return (doubles_ ? bytes_of_sum : 0) + (ValueAccess::boxed(held_) ? cel::own_bytes(held_) : 0);
}

}  // namespace cellflow::detail
