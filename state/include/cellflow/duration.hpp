#pragma once

#include <chrono>

namespace cellflow {

// Accepts any std::chrono duration, such as 2s or 0.5s. A duration too long for 64 bits of nanoseconds means for ever.
class Duration {
 public:
  constexpr Duration() noexcept = default;

  template <class Number, class Period>
  constexpr Duration(std::chrono::duration<Number, Period> time) noexcept : negative_(Wide(time) < Wide::zero()) {
    if (Wide(time) > Wide::zero()) {
      time_ = Wide(time) < Wide(std::chrono::nanoseconds::max())
                  ? std::chrono::round<std::chrono::nanoseconds>(Wide(time))
                  : std::chrono::nanoseconds::max();
    }
  }

  // Returns zero for a negative duration. A wait treats a negative duration as already over, and an option refuses one.
  constexpr std::chrono::nanoseconds nanoseconds() const noexcept { return time_; }
  constexpr bool is_negative() const noexcept { return negative_; }

 private:
  using Wide = std::chrono::duration<long double, std::nano>;

  std::chrono::nanoseconds time_{0};
  bool negative_ = false;
};

}  // namespace cellflow
