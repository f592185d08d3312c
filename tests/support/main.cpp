#include <gmock/gmock.h>
#include <oneapi/tbb/global_control.h>

#include "support/child.hpp"

int main(int argc, char** argv) {
  // So that a Runtime of 8 threads has 8, on any machine.
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, 16);
  if (const std::optional<int> status = support::run_child_role(argc, argv)) return *status;
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
