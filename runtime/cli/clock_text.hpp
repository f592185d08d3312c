// Times as people write and read them: local, unless they say otherwise.
#pragma once

#include <cellflow/history.hpp>
#include <string>

namespace cellflow::detail {

// All that a text could stand for: "2026-03-04" is a whole day.
struct Period {
  Time first;
  Time last;
};

// "7d" ago, or ISO 8601. Throws Error, naming the flag.
Period parse_period(const std::string& text, const std::string& flag);

// 2026-03-04 09:30:00, or with microseconds.
std::string time_text(Time time, bool precise);

}  // namespace cellflow::detail
