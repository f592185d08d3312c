#pragma once

#include <cstdint>

namespace cellflow {

// What one variable holds in one context.
enum class SlotStatus : std::uint8_t {
  absent,        // nothing was written
  set,           // holds a value, which may be null
  skipped,       // its node did not run: an untaken arm, or after a failure
  failed,        // its node failed
  not_retained,  // its iteration's frame was recycled
};

}  // namespace cellflow
