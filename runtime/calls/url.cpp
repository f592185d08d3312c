#include "runtime/calls/url.hpp"

#include <algorithm>
#include <cctype>
#include <cellflow/error.hpp>
#include <memory>
#include <new>

#include "runtime/calls/curl_library.hpp"
#include "runtime/text/text_fields.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

// Copies and frees a text that libcurl has allocated.
std::string take_curl_text(char* text) {
  if (text == nullptr) throw std::bad_alloc();
  const std::unique_ptr<char, decltype(Curl::free)> owner(text, Curl::library().free);
  return text;
}

std::string url_part(CURLU* url, CURLUPart part, unsigned flags = 0) {
  char* text = nullptr;
  Curl::library().url_get(url, part, &text, flags);
  return take_curl_text(text);
}

}  // namespace

std::string percent_encoded(std::string_view text) {
  constexpr std::size_t longest = std::size_t{1} << 20U;
  if (text.size() > longest) throw Error("a value in a URL is longer than 1 MiB");
  if (text.empty()) return "";  // libcurl would take a length of 0 to mean that the text ends with a NUL.
  return take_curl_text(Curl::library().easy_escape(nullptr, text.data(), static_cast<int>(text.size())));
}

Url Url::parse(const std::string& text) {
  const Curl& curl = Curl::library();
  const std::unique_ptr<CURLU, decltype(Curl::url_cleanup)> handle(curl.url(), curl.url_cleanup);
  if (!handle) throw std::bad_alloc();
  const std::string start = in_lower_case(text.substr(0, 8));
  if (!start.starts_with("http://") && !start.starts_with("https://"))
    throw Error("a URL must start with http:// or https://");
  if (std::ranges::any_of(text, [](unsigned char byte) { return std::iscntrl(byte) != 0; }))
    throw Error("a URL cannot hold a line break or another control character");
  const CURLUcode code = curl.url_set(handle.get(), CURLUPART_URL, text.c_str(), CURLU_ALLOW_SPACE | CURLU_URLENCODE);
  if (code != CURLUE_OK) throw Error(std::string("the URL is malformed: ") + curl.url_strerror(code));

  Url url{.whole = url_part(handle.get(), CURLUPART_URL),
          .scheme = url_part(handle.get(), CURLUPART_SCHEME),
          .host = in_lower_case(url_part(handle.get(), CURLUPART_HOST)),
          .port = url_part(handle.get(), CURLUPART_PORT, CURLU_DEFAULT_PORT),
          .shown = ""};
  for (const CURLUPart part : {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY, CURLUPART_FRAGMENT})
    curl.url_set(handle.get(), part, nullptr, 0);
  url.shown = url_part(handle.get(), CURLUPART_URL);
  return url;
}

bool Url::trusts(const Url& other) const noexcept {
  const bool is_upgrade = scheme == "http" && port == "80" && other.scheme == "https" && other.port == "443";
  return host == other.host && (is_upgrade || (scheme == other.scheme && port == other.port));
}

bool UrlBuilder::is_before_path() const noexcept {
  const std::size_t slashes = text_.find("://");
  if (slashes == std::string::npos) return true;
  const std::size_t host = text_.find_first_not_of('/', slashes + 1);
  return text_.find_first_of("/?#", host) == std::string::npos;
}

void UrlBuilder::add_data(std::string_view text) {
  if (text_.empty()) {
    text_ = text;
  } else if (is_before_path()) {
    // A host may come with a port, or be an IPv6 address.
    for (const char letter : text) {
      const bool is_kept = letter == ':' || letter == '[' || letter == ']';
      text_ += is_kept ? std::string(1, letter) : percent_encoded({&letter, 1});
    }
  } else {
    if (text_.find_first_of("?#") == std::string::npos) data_in_path_.push_back(text_.size());
    text_ += percent_encoded(text);
  }
}

// Percent-encoding does not help here, since a server takes %2E%2E for "..".
std::string UrlBuilder::finish() const {
  for (const std::size_t position : data_in_path_) {
    const std::size_t start = text_.rfind('/', position - 1) + 1;
    const std::string segment = text_.substr(start, text_.find_first_of("/?#", start) - start);
    if (segment.empty()) throw Error("an empty value cannot be a segment of the URL's path");
    if (segment == "." || segment == "..") throw Error(in_quotes(segment) + " cannot be a segment of the URL's path");
  }
  return text_.substr(0, text_.find('#'));
}

}  // namespace cellflow::detail
