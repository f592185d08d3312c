// Turns Arrow's values into those of a workflow. docs/data.md says what each type becomes.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>

#include "runtime/parquet/answers.hpp"

namespace cellflow::detail::parquet_helper {

// Appends the value in one row of an array.
using Packer = std::function<void(std::int64_t row, PackedText& out)>;

Packer packer_of(const std::shared_ptr<arrow::Array>& array);

// A decimal below this many of its last place is given as a double, which tells all such decimals apart.
inline constexpr std::int64_t least_long_decimal = 1'000'000'000'000'000;

// Returns 10 to the power of a decimal's scale, or 0 if no double is exactly that.
double decimal_divisor(std::int32_t scale) noexcept;

}  // namespace cellflow::detail::parquet_helper
