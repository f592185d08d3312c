#pragma once

#include <cellflow/plan.hpp>
#include <cstdint>

namespace census {

struct Count {
  std::uint64_t chunks = 0;
  std::uint64_t lines = 0;  // newlines, as wc counts them
  std::uint64_t bytes = 0;
};

struct Tally {
  Count ascii{};
  Count other_text{};  // has bytes above 127
  Count binary{};      // has a zero byte
};

Count operator+(const Count& a, const Count& b);
Tally operator+(const Tally& a, const Tally& b);

// Takes "paths", a vector of strings. Gives "files", a Collected<Tally>, and "total", the Tally of those that were
// read.
cellflow::Plan make_plan();

}  // namespace census
