#include "runtime/totals/accumulator.hpp"

#include <cellflow/error.hpp>
#include <cmath>
#include <functional>
#include <limits>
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

long double exact_number(const Value& number) {
  static_assert(std::numeric_limits<long double>::digits >= 64, "a long double must hold every int");
  if (cel::is_double(number)) return read<double>(number);
  return cel::is_int(number) ? static_cast<long double>(read<std::int64_t>(number))
                             : static_cast<long double>(read<std::uint64_t>(number));
}

}  // namespace

bool is_exactly_before(const Value& left, const Value& right) {
  if (cel::is_before(left, right)) return true;
  return cel::is_number(left) && cel::is_number(right) && exact_number(left) < exact_number(right);
}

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
    sum_or_place_ += value.kind == PackedKind::big_unsigned ? WideInt{value.bits} : WideInt{value.integer()};
  }
}

bool Accumulator::surely_stays(Aggregate aggregate, const Packed& value, RowPlace place) const noexcept {
  if (count_ == 0) return false;
  const bool comes_later = place >= sum_or_place_;
  switch (aggregate) {
    case Aggregate::min: return comes_later && is_within(value, held_, std::less());
    case Aggregate::max: return comes_later && is_within(value, held_, std::greater());
    case Aggregate::first: return comes_later;
    default: return !comes_later;
  }
}

// Of equal values, min and max choose the first.
void Accumulator::hold_if_better(Aggregate aggregate, Value value, RowPlace place) {
  bool is_better = count_ == 0 || (aggregate == Aggregate::last ? place > sum_or_place_ : place < sum_or_place_);
  if (count_ != 0 && (aggregate == Aggregate::min || aggregate == Aggregate::max)) {
    if (is_exactly_before(value, held_)) is_better = aggregate == Aggregate::min;
    if (is_exactly_before(held_, value)) is_better = aggregate == Aggregate::max;
  }
  if (!is_better) return;
  held_ = std::move(value);
  sum_or_place_ = place;
}

void Accumulator::add_other(Aggregate aggregate, const Packed& value, PackedReader& reader, RowPlace place) {
  if (is_a_sum(aggregate)) {
    add_to_sum(value);
  } else if (surely_stays(aggregate, value, place)) {
    reader.skip_parts(value);
  } else {
    hold_if_better(aggregate, unpacked_value(value, reader), place);
  }
}

void Accumulator::merge(Aggregate aggregate, Accumulator& other) {
  if (other.count_ == 0 || aggregate == Aggregate::count_distinct) return;
  if (is_a_sum(aggregate)) {
    check_same_unit(other.held_);
    sum_or_place_ += other.sum_or_place_;
    if (doubles_ && other.doubles_) doubles_->add(*other.doubles_);
    if (!doubles_) doubles_ = std::move(other.doubles_);
  } else if (aggregate != Aggregate::count) {
    hold_if_better(aggregate, std::move(other.held_), other.sum_or_place_);
  }
  count_ += other.count_;
}

Value Accumulator::sum_over(std::uint64_t divisor, bool is_mean) const {
  if (is_object(held_) || (!doubles_ && !is_mean)) {
    const WideInt whole = sum_or_place_ / divisor;
    if (whole < INT64_MIN || whole > INT64_MAX)
      throw Error(is_object(held_) ? "the sum is longer than 292 years"
                                   : "the sum is too large for an int; sum double(x)");
    return is_object(held_) ? Value::of(TimeSpan{static_cast<std::int64_t>(whole)})
                            : Value(static_cast<std::int64_t>(whole));
  }
  ExactSum all = doubles_ ? *doubles_ : ExactSum();
  all.add_integer(sum_or_place_);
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
