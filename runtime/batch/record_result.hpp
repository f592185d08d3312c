// Makes the text that is a record's result.
#pragma once

#include <cellflow/value.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "runtime/records/output_text.hpp"
#include "runtime/workflow/expression_functions.hpp"

namespace cellflow::detail {

// A result is a JSON object, or a CSV row, or both with a line feed between them. It has no line feed at its end.
struct ResultFormat {
  // A row is followed by one of these for each cell that was guarded. It cannot end with one itself.
  static constexpr char guard_mark = '\r';

  struct Parts {
    std::string_view json;
    std::string_view output;  // what goes into the output file
  };

  // A result is saved as JSON, so that a resumed batch can write it in either format.
  bool has_json() const noexcept { return !csv || is_saved; }

  Parts parts_of(std::string_view result) const noexcept {
    if (!csv || !is_saved) return {.json = result, .output = result};
    const std::size_t json_size = result.find('\n');
    return {.json = result.substr(0, json_size), .output = result.substr(json_size + 1)};
  }

  std::optional<CsvStyle> csv{};
  bool is_saved = false;

  // If this is set and returns false, a tile leaves the JSON before a CSV row empty.
  std::function<bool()> tiles_are_saved{};
};

// Makes a Function that evaluates `outputs`, and publishes them as a result.
std::unique_ptr<const Function> result_function(NamedTerms outputs, const ResultFormat& format);

// Returns the result whose JSON an earlier run has saved.
Value result_from_saved(std::string_view json, const ResultFormat& format);

}  // namespace cellflow::detail
