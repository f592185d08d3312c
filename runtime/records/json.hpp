// JSON to Values, through simdjson. Everything throws Error.
//
// Threads: any number; each keeps a parser.
#pragma once

#include <cellflow/value.hpp>
#include <cstddef>
#include <string_view>

namespace cellflow::detail {

struct RecordLayout;

inline constexpr std::size_t deepest_json = 128;

Value parse_json(std::string_view text);

// Checks all of the text, but makes values only of what the layout takes.
void read_json_record(std::string_view text, const RecordLayout& layout, Value* values);

}  // namespace cellflow::detail
