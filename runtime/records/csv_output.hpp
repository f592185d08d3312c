#pragma once

#include <cellflow/value.hpp>
#include <string>

namespace cellflow::detail {

struct CsvStyle {
  char separator = ',';
  bool raw = false;  // otherwise a string that a spreadsheet would take for a formula gets a leading '
};

// Without a line feed. Null is an empty cell, and a list or a map is JSON.
void append_csv_row(std::string& out, const List& values, const CsvStyle& style);

}  // namespace cellflow::detail
