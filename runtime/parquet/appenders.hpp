// Turns the values of a workflow into Arrow's. It is the opposite of packers.hpp.
#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <memory>
#include <span>

#include "runtime/records/packed_values.hpp"

namespace cellflow::detail::parquet_helper {

// Takes one value from each reader, and appends them to an array. Throws std::exception if a value does not fit.
using Appender = std::function<void(std::span<PackedReader> readers)>;

inline void append_one(const Appender& append, PackedReader& reader) { append({&reader, 1}); }

// Returns the type in which a column of this type is written again.
std::shared_ptr<arrow::DataType> type_of_copy(const std::shared_ptr<arrow::DataType>& type);

// `builder` must outlive the Appender, and have a type that type_of_copy() leaves as it is.
Appender appender_to(arrow::ArrayBuilder& builder);

}  // namespace cellflow::detail::parquet_helper
