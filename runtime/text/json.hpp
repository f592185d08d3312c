// Parses JSON into Values with simdjson. The functions in this file report failures by throwing Error.
//
// Threads: any number, since each thread has its own parser.
#pragma once

#include <cellflow/value.hpp>
#include <cstddef>
#include <string_view>

namespace cellflow::detail {

inline constexpr std::size_t deepest_json = 128;

Value parse_json(std::string_view text);

}  // namespace cellflow::detail
