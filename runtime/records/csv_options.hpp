#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/text/text_fields.hpp"

namespace cellflow::detail {

// What the user has said about a CSV input. Whatever is left unset is worked out from the text.
struct CsvOptions {
  std::optional<char> separator{};
  std::optional<char> quote{};  // CsvDialect::no_quote if quotes are ordinary text
  std::optional<DecimalMark> decimal_mark{};
  std::vector<std::string> nulls{};  // the texts that count as an empty field, beside those of the RecordLayout
};

}  // namespace cellflow::detail
