// Parses JSON into Values with simdjson. The functions in this file report failures by throwing Error.
//
// Threads: any number, since each thread has its own parser.
#pragma once

#include <cellflow/value.hpp>
#include <cstddef>
#include <string_view>

namespace cellflow::detail {

struct RecordLayout;

inline constexpr std::size_t deepest_json = 128;

Value parse_json(std::string_view text);

// Reads one record into `values`, which has layout.size() items. The whole text is validated, but Values are built only
// for the parts that the layout uses.
void read_json_record(std::string_view text, const RecordLayout& layout, Value* values);

}  // namespace cellflow::detail
