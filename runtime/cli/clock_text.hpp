// Parses and prints times for people. A time is local unless its text names a zone.
#pragma once

#include <cellflow/history.hpp>
#include <string>

namespace cellflow::detail {

// The range of times that a text stands for. For example, "2026-03-04" is a whole day.
struct Period {
  Time first;
  Time last;
};

// Parses an age such as "7d", or an ISO 8601 time. Throws an Error that names `flag` if the text is neither.
Period parse_period(const std::string& text, const std::string& flag);

// Returns a text such as "2026-03-04 09:30:00". With `precise`, the text includes microseconds.
std::string time_text(Time time, bool precise);

}  // namespace cellflow::detail
