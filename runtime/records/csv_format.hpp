#pragma once

#include "runtime/records/csv_header.hpp"
#include "runtime/records/record_format.hpp"

namespace cellflow::detail {

// Throws Error if a column that the layout needs is missing, or there twice. What it assumes goes into `notes`.
std::unique_ptr<RecordFormat> make_csv(CsvHeader header, const RecordLayout& layout, std::optional<DecimalMark> mark,
                                       std::vector<std::string>& notes);

}  // namespace cellflow::detail
