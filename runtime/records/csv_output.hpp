#pragma once

#include <cellflow/value.hpp>
#include <string>

namespace cellflow::detail {

struct CsvStyle {
  char separator = ',';

  // Unless `raw` is set, a string that a spreadsheet would treat as a formula gets a leading apostrophe.
  bool raw = false;
};

// Appends one row, without a line feed. Null becomes an empty field, and a list or a map is written as JSON.
void append_csv_row(std::string& out, const List& values, const CsvStyle& style);

}  // namespace cellflow::detail
