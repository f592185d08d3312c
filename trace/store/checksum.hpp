#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace cellflow::detail {

// Returns the checksum that is stored with a row, because SQLite does not notice damage inside a value.
// docs/database.md defines the checksum.
std::int64_t checksum(std::initializer_list<std::int64_t> numbers,
                      std::initializer_list<std::string_view> texts) noexcept;

}  // namespace cellflow::detail
