#include "runtime/records/csv_output.hpp"

#include <array>

#include "runtime/expression/operators.hpp"

namespace cellflow::detail {
namespace {

std::string unquoted_field(const Value& value) {
  if (cel::is_string(value)) return std::string(value.as_string());
  if (value.is_null()) return "";
  return value.to_json();
}

}  // namespace

void append_csv_row(std::string& out, const List& values, const CsvStyle& style) {
  const std::array special{'"', '\r', '\n', style.separator};
  for (const Value& value : values) {
    std::string field = unquoted_field(value);
    if (!style.raw && cel::is_string(value) && field.find_first_of("=+-@\t\r") == 0) field.insert(field.begin(), '\'');
    if (&value != values.data()) out += style.separator;
    // An empty field is quoted if it is the only one, because the row would otherwise be read as a blank line.
    if (field.find_first_of(special.data(), 0, special.size()) == std::string::npos &&
        (!field.empty() || values.size() > 1)) {
      out += field;
      continue;
    }
    out += '"';
    for (const char c : field) out.append(c == '"' ? 2 : 1, c);
    out += '"';
  }
}

}  // namespace cellflow::detail
