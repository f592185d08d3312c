// Builds and checks the URLs of http nodes, so that a record's data cannot change where a request goes.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace cellflow::detail {

std::string percent_encoded(std::string_view text);

// A URL of http or https, taken apart.
struct Url {
  // Throws Error. The message does not repeat the text, whose query may hold secrets.
  static Url parse(const std::string& text);

  // Whether what is meant only for this URL's server may go to `other` too.
  bool trusts(const Url& other) const noexcept;

  std::string whole;  // spaces and letters outside ASCII are percent-encoded
  std::string scheme;
  std::string host;   // in lower case
  std::string port;   // the scheme's own, if the URL names none
  std::string shown;  // for messages: it has no user, password or query
};

// Joins the parts of a URL.
class UrlBuilder {
 public:
  // Adds a part that the workflow's author has written or given as a param.
  void add_as_it_is(std::string_view text) { text_ += text; }

  // Adds a record's value. At the very start it is taken as a URL, and anywhere else it is percent-encoded.
  void add_data(std::string_view text);

  // Whether data that is added now would be a part of the scheme or the host.
  bool is_before_path() const noexcept;

  // Returns the URL, without its fragment. Throws Error if data has left a segment of the path empty, or has made it
  // "." or "..".
  std::string finish() const;

 private:
  std::string text_;
  std::vector<std::size_t> data_in_path_;  // where each such value starts
};

}  // namespace cellflow::detail
