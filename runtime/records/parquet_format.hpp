#pragma once

#include <cellflow/value.hpp>
#include <memory>

#include "runtime/records/record_format.hpp"

namespace cellflow::detail {

// Makes the format of the rows that the Parquet helper sends. `description` maps the name of each column in them to
// its type. `layout` must outlive the format.
std::unique_ptr<RecordFormat> make_parquet_format(const Value& description, const RecordLayout& layout);

}  // namespace cellflow::detail
