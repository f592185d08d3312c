#pragma once

namespace interleaving {

// While this is set, the stand-in for the kernel loses every wake-up. It shows that a test would notice.
inline bool& loses_wake_ups() noexcept {
  static bool loses = false;
  return loses;
}

}  // namespace interleaving
