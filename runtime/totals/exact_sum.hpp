#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace cellflow::detail {

__extension__ using WideInt = __int128;

// A sum of finite doubles that is rounded only once, at the end. So it does not depend on the order of its terms.
//
// It is a fixed-point number in units of 2^-1074, the smallest double. Limb i counts units of 2^(64 i), and has 63
// spare bits, so that nothing has to be carried while terms are added.
class ExactSum {
 public:
  void add(double term);
  void add_integer(WideInt term);
  void add(const ExactSum& other);

  // Returns the nearest double, which is an infinity if the sum is too large.
  double rounded() const;

 private:
  void reach(std::size_t first, std::size_t end);

  std::size_t first_limb_ = 0;  // the number of limbs_[0]; only the limbs that some term has reached are kept
  std::vector<WideInt> limbs_;
};

}  // namespace cellflow::detail
