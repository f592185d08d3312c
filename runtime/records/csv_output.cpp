#include "runtime/records/csv_output.hpp"

#include <array>

#include "runtime/expression/operators.hpp"

namespace cellflow::detail {

void append_csv_row(std::string& out, const List& values, const CsvStyle& style) {
  const std::array special{'"', '\r', '\n', style.separator};
  for (const Value& value : values) {
    std::string cell = cel::is_string(value) ? std::string(value.as_string()) : value.is_null() ? "" : value.to_json();
    if (!style.raw && cel::is_string(value) && cell.find_first_of("=+-@\t\r") == 0) cell.insert(cell.begin(), '\'');
    if (&value != values.data()) out += style.separator;
    // A row of one empty cell would read as a blank line.
    if (cell.find_first_of(special.data(), 0, special.size()) == std::string::npos &&
        (!cell.empty() || values.size() > 1)) {
      out += cell;
      continue;
    }
    out += '"';
    for (const char letter : cell) out.append(letter == '"' ? 2 : 1, letter);
    out += '"';
  }
}

}  // namespace cellflow::detail
