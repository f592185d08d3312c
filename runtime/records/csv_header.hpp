#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/records/csv_options.hpp"
#include "runtime/records/csv_row.hpp"
#include "runtime/records/record_layout.hpp"

namespace cellflow::detail {

// The header row of a CSV file, and the separator that the file uses.
struct CsvHeader {
  CsvDialect dialect{};
  std::vector<std::string> names{};
  std::size_t end = 0;           // the offset in the text just past the header's line feed
  std::size_t rows_skipped = 0;  // the number of rows above the header, not counting blank ones
  std::string advice{};          // what to add to the message if a column is missing
};

struct HeaderHints {
  const CsvOptions& options;
  char usual_separator;
  std::string_view comment;  // if it is not empty, the lines that start with it are passed over
};

// Finds the header and the separator. The header is the first row that has the workflow's columns. If the workflow
// names no columns, the header is the first row that looks like one. Returns nullopt if the text has no rows.
//
// `more` must append to `text`, or return false at the end of the input. It is called only when more text is needed.
std::optional<CsvHeader> find_csv_header(const std::string& text, const std::function<bool()>& more,
                                         const RecordLayout& layout, const HeaderHints& hints);

}  // namespace cellflow::detail
