#pragma once

#include <cfenv>

namespace cellflow::detail {

// Gives this thread another thread's floating-point mode, such as its rounding, for as long as the object lives.
class BorrowedFloatMode {
 public:
  explicit BorrowedFloatMode(const femode_t& mode) noexcept {
    fegetmode(&own_);
    fesetmode(&mode);
  }
  BorrowedFloatMode(const BorrowedFloatMode&) = delete;
  BorrowedFloatMode& operator=(const BorrowedFloatMode&) = delete;
  ~BorrowedFloatMode() { fesetmode(&own_); }

 private:
  femode_t own_{};
};

}  // namespace cellflow::detail
