// Times in a zone, from cctz and the system's zone files. A zone is a name such as Europe/Paris, or an offset such as
// +05:30. The functions throw Error if there is no such zone.
//
// Threads: any number.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "state/encoding/expression_values.hpp"

namespace cellflow::detail {

// Returns how many seconds the zone's clocks are ahead of UTC at that time.
std::int64_t zone_offset(std::string_view zone, Timestamp time);

// `pattern` is strftime()'s, and %f stands for the six digits of the microseconds.
std::string formatted_time(std::string_view pattern, Timestamp time, std::string_view zone);

}  // namespace cellflow::detail
