#include "runtime/totals/exact_sum.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace cellflow::detail {
namespace {

__extension__ using WideUnsigned = unsigned __int128;

constexpr int smallest_exponent = -1074;

// Returns the digits of `sign` times the limbs, in base 2^64 and lowest first. Returns none if that is not positive.
std::vector<std::uint64_t> digits_if_positive(const std::vector<WideInt>& limbs, int sign) {
  constexpr WideInt base = WideInt{1} << 64U;
  std::vector<std::uint64_t> digits;
  WideInt carry = 0;
  for (const WideInt limb : limbs) {
    carry += sign * limb;
    digits.push_back(static_cast<std::uint64_t>(carry));
    carry = (carry - digits.back()) / base;
  }
  if (carry < 0) return {};
  digits.push_back(static_cast<std::uint64_t>(carry));
  while (!digits.empty() && digits.back() == 0) digits.pop_back();
  return digits;
}

// The top two digits have more bits than a double. All that the others can change is whether a tie is one.
double nearest_double(const std::vector<std::uint64_t>& digits, std::size_t first_digit) {
  if (digits.empty()) return 0;
  const std::size_t dropped = digits.size() - std::min<std::size_t>(digits.size(), 2);
  WideUnsigned top = 0;
  for (std::size_t i = digits.size(); i > dropped; --i) top = (top << 64U) | digits[i - 1];
  for (std::size_t i = 0; i < dropped; ++i) top |= digits[i] != 0 ? 1U : 0U;
  return std::ldexp(static_cast<double>(top), smallest_exponent + (64 * static_cast<int>(first_digit + dropped)));
}

}  // namespace

void ExactSum::reach(std::size_t first, std::size_t end) {
  if (limbs_.empty()) first_limb_ = first;
  if (first < first_limb_) {
    limbs_.insert(limbs_.begin(), first_limb_ - first, 0);
    first_limb_ = first;
  }
  if (end > first_limb_ + limbs_.size()) limbs_.resize(end - first_limb_);
}

void ExactSum::add(double term) {
  if (term == 0) return;
  const auto bits = std::bit_cast<std::uint64_t>(term);
  constexpr std::uint64_t hidden_bit = std::uint64_t{1} << 52U;
  const std::uint64_t exponent = (bits >> 52U) & 0x7FFU;
  const std::uint64_t mantissa = (bits & (hidden_bit - 1)) | (exponent != 0 ? hidden_bit : 0);
  const std::uint64_t position = exponent != 0 ? exponent - 1 : 0;  // of the mantissa's lowest bit
  const std::size_t limb = position / 64;
  if (limb < first_limb_ || limb + 2 > first_limb_ + limbs_.size()) reach(limb, limb + 2);
  const WideUnsigned shifted = WideUnsigned{mantissa} << (position % 64);
  const WideInt low = static_cast<std::uint64_t>(shifted);
  const WideInt high = static_cast<std::uint64_t>(shifted >> 64U);
  limbs_[limb - first_limb_] += term < 0 ? -low : low;
  limbs_[limb + 1 - first_limb_] += term < 0 ? -high : high;
}

// Each piece of 32 bits is a double exactly.
void ExactSum::add_integer(WideInt term) {
  constexpr std::int64_t piece = std::int64_t{1} << 32U;
  for (int shift = 0; term != 0; shift += 32) {
    add(std::ldexp(static_cast<double>(term % piece), shift));
    term /= piece;
  }
}

void ExactSum::add(const ExactSum& other) {
  if (other.limbs_.empty()) return;
  reach(other.first_limb_, other.first_limb_ + other.limbs_.size());
  for (std::size_t i = 0; i < other.limbs_.size(); ++i) limbs_[other.first_limb_ - first_limb_ + i] += other.limbs_[i];
}

double ExactSum::rounded() const {
  return nearest_double(digits_if_positive(limbs_, 1), first_limb_) -
         nearest_double(digits_if_positive(limbs_, -1), first_limb_);
}

}  // namespace cellflow::detail
