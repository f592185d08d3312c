#include "runtime/calls/output_parse.hpp"

#include <algorithm>
#include <cellflow/error.hpp>

#include "runtime/text/encoding.hpp"
#include "runtime/text/json.hpp"

namespace cellflow::detail {
namespace {

std::string_view without_last_line_end(std::string_view text) noexcept {
  if (text.ends_with("\r\n")) return text.substr(0, text.size() - 2);
  return text.ends_with('\n') ? text.substr(0, text.size() - 1) : text;
}

}  // namespace

Value parse_output(std::string_view text, OutputParse parse) {
  if (parse == OutputParse::json) return parse_json(text);
  if (!is_utf8(text)) throw Error("it is not UTF-8");
  if (parse == OutputParse::text) return without_last_line_end(text);
  List lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, std::min(text.size() - 1, text.find('\n')) + 1);
    lines.emplace_back(without_last_line_end(line));
    text.remove_prefix(line.size());
  }
  return lines;
}

}  // namespace cellflow::detail
