#pragma once

#include <cellflow/history.hpp>
#include <chrono>
#include <cstdint>

namespace cellflow::detail {

inline Time to_time(std::int64_t unix_ns) noexcept {
  return Time(std::chrono::duration_cast<Time::duration>(std::chrono::nanoseconds(unix_ns)));
}

inline std::int64_t to_unix_ns(Time time) noexcept { return std::chrono::nanoseconds(time.time_since_epoch()).count(); }

}  // namespace cellflow::detail
