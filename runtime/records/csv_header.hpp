#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runtime/records/record_layout.hpp"

namespace cellflow::detail {

struct CsvHeader {
  char separator = ',';
  std::vector<std::string> names{};
  std::size_t end = 0;           // in the text, after its line feed
  std::size_t rows_skipped = 0;  // above it, that are not blank
};

// Finds the header and the separator: the first row that has the workflow's columns; or, if it names none, the first
// that looks like one. `more` appends to `text`, or returns false, and is called no more than needed. Nothing if the
// text has no rows.
std::optional<CsvHeader> find_csv_header(const std::string& text, const std::function<bool()>& more,
                                         const RecordLayout& layout, char usual_separator);

}  // namespace cellflow::detail
