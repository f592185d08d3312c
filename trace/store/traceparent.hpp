// The `traceparent` header of W3C Trace Context: version, trace id, parent id and flags, in lower-case hex.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace cellflow::detail {

inline std::string_view trace_id_of(std::string_view header) { return header.substr(3, 32); }
inline std::string_view parent_id_of(std::string_view header) { return header.substr(36, 16); }

// Returns the header in the form of version 00, or an empty string if the header is malformed. A later version may have
// more fields, which are dropped.
inline std::string checked_traceparent(std::string_view header) {
  constexpr std::size_t size = 55;
  if (header.size() < size || header.starts_with("ff")) return "";
  if (header.size() > size && (header.starts_with("00") || header[size] != '-')) return "";
  for (std::size_t at = 0; at < size; ++at) {
    const std::string_view allowed = at == 2 || at == 35 || at == 52 ? "-" : "0123456789abcdef";
    if (allowed.find(header[at]) == std::string_view::npos) return "";
  }
  for (const std::string_view id : {trace_id_of(header), parent_id_of(header)}) {
    if (id.find_first_not_of('0') == std::string_view::npos) return "";
  }
  return "00" + std::string(header.substr(2, size - 2));
}

}  // namespace cellflow::detail
