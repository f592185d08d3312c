// Looks at JSON that simdjson has refused, one token at a time. simdjson does not say where a fault is.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace cellflow::detail {

// Describes the first token that JSON does not allow, and says where it is. Returns "" if there is no such token.
std::string first_bad_token(std::string_view json);

// Adds a decimal point to each integer beyond 64 bits that is the value of a key of the outermost object, if `is_real`
// holds for that key as it is written, with its quotes.
std::string with_long_integers_as_reals(std::string_view json,
                                        const std::function<bool(std::string_view key)>& is_real);

}  // namespace cellflow::detail
