// What the interleaved tests share. One thread runs at a time, so their own variables need no synchronisation.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <vector>

#include "interleaving/scheduler.hpp"

namespace interleaving {

inline void for_seeds(std::uint64_t count, const std::function<void(std::uint64_t)>& check) {
  for (std::uint64_t seed = 0; seed < count && !testing::Test::HasFailure(); ++seed) {
    check(seed);
    EXPECT_FALSE(testing::Test::HasFailure()) << "with the seed " << seed;
  }
}

// Plain data that knows whether it is raced on: its making must happen before each read, and those before its end.
class Stamped {
 public:
  explicit Stamped(std::int64_t value = 0) : value_(value) {}
  Stamped(const Stamped& other) : value_(other.read()) {}
  Stamped& operator=(const Stamped& other) {
    value_ = other.read();
    made_ = now();
    return *this;
  }
  ~Stamped() {
    if (current_run() == 0) return;
    for (const Moment read : reads_) EXPECT_TRUE(happened_before_now(read)) << "it is destroyed beside a read";
  }

  std::int64_t read() const {
    if (current_run() == 0) return value_;
    maybe_switch();
    EXPECT_TRUE(happened_before_now(made_)) << "it is read beside its making";
    reads_.push_back(now());
    return value_;
  }

 private:
  std::int64_t value_;
  Moment made_ = now();
  mutable std::vector<Moment> reads_;
};

}  // namespace interleaving
