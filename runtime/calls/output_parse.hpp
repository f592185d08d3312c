// Turns what a program has printed, or a server has answered, into a Value.
#pragma once

#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace cellflow::detail {

inline constexpr std::size_t longest_output = std::size_t{64} << 20U;

enum class OutputParse : std::uint8_t { text, lines, json };

// Throws Error.
Value parse_output(std::string_view text, OutputParse parse);

}  // namespace cellflow::detail
