#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/records/csv_header.hpp"
#include "runtime/records/record_format.hpp"

namespace cellflow::detail {

// Makes the format for the rows below `header`. Throws Error if a column that the layout needs is missing or appears
// twice. Any assumption that the user should know about is appended to `notes`.
std::unique_ptr<RecordFormat> make_csv(CsvHeader header, const RecordLayout& layout, const CsvOptions& options,
                                       std::vector<std::string>& notes);

}  // namespace cellflow::detail
