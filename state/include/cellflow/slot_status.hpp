#pragma once

#include <cstdint>

namespace cellflow {

// What one variable holds in one context.
enum class SlotStatus : std::uint8_t {
  absent,        // nothing was written
  set,           // holds a value, which may be null
  skipped,       // its node did not run, because its arm was not taken or an earlier node failed
  failed,        // its node failed
  not_retained,  // its iteration's frame was recycled
};

}  // namespace cellflow
