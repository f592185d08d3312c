// Reads timestamps and durations from text.
#pragma once

#include <optional>
#include <string_view>

#include "state/encoding/expression_values.hpp"

namespace cellflow::detail {

// Reads RFC 3339, or a date as parse_date() returns it. A time without a zone is in UTC. Returns nullopt for any other
// text, and outside the years 1 to 9999.
std::optional<Timestamp> parse_iso_timestamp(std::string_view text) noexcept;

// Reads numbers with units, such as 1h30m or -1.5s. Throws Error.
TimeSpan parse_time_span(std::string_view text);

}  // namespace cellflow::detail
