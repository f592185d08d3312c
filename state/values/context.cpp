#include <cellflow/context.hpp>
#include <cellflow/error.hpp>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <ostream>
#include <string>
#include <string_view>
#include <system_error>

#include "state/encoding/text.hpp"

namespace cellflow {
namespace {

bool skip(std::string_view& text, std::string_view token) noexcept {
  if (!text.starts_with(token)) return false;
  text.remove_prefix(token.size());
  return true;
}

bool read_index(std::string_view& text, std::uint64_t& index) noexcept {
  if (!skip(text, "[")) return false;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), index);
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return error == std::errc() && skip(text, "]");
}

}  // namespace

Context::Context(std::string_view text) {
  if (text == "main") return;
  if (!text.empty() && !text.starts_with('[')) {
    name_ = text;
    return;
  }
  std::string_view rest = text;
  std::uint64_t index = 0;
  while (read_index(rest, index)) {
    path_.push_back(index);
    if (rest.empty()) return;
    if (!skip(rest, ".")) break;
  }
  throw Error(detail::in_quotes(text) + R"( is not a context; write "main", a path such as "[2].[1]", or a name)");
}

std::string Context::to_string() const {
  if (is_main()) return "main";
  std::string text = name_;
  for (const std::uint64_t index : path_) {
    text += text.empty() ? "[" : ".[";
    detail::append_number(text, index);
    text += ']';
  }
  return text;
}

std::ostream& operator<<(std::ostream& out, const Context& context) { return out << context.to_string(); }

}  // namespace cellflow
