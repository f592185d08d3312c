// Looks into the formats that inputs give for their dates: those of strptime(), with %f for a fraction of a second.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cellflow::detail {

struct DateDirective {
  std::string_view text;  // such as "%-d"; it points into the format
  char letter;
};

std::vector<DateDirective> directives_of(std::string_view format);

// Throws Error if the format has a field that is unknown, repeated, missing, or would be ignored.
void check_date_format(const std::string& format);

}  // namespace cellflow::detail
