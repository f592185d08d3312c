#pragma once

#include <cellflow/value.hpp>
#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace re2 {
class RE2;
}

namespace cellflow::detail {

// The secrets of one workflow. A request holds only placeholders for them, so that it can be hashed, traced and shown.
// Their values go in as the request is sent, and are taken out of whatever comes back.
//
// Threads: one thread calls add(). After that, any number may call the rest.
class Secrets {
 public:
  // A shorter secret could be a part of honest data, so it is hidden only in messages.
  static constexpr std::size_t shortest_hidden_in_answers = 8;

  // Stands for a secret in a *secret text*, which is a string or a list of strings and placeholders.
  static Value placeholder(const std::string& variable);

  void add(const std::string& name, const std::string& variable, const std::string& value);
  bool empty() const noexcept { return values_.empty(); }

  // Returns a secret text with the values of its secrets.
  std::string reveal(const Value& text) const;

  // Both replace each secret by "[secret name]", also where it is escaped as in a URL, in JSON or in HTML. They must be
  // called before a text is cut short. hide_in_answer() returns whether it found any.
  bool hide_in_answer(std::string& text) const;
  std::string hidden_in_message(std::string text) const;

 private:
  struct Pattern {
    std::shared_ptr<const re2::RE2> expression;
    std::string replacement;
    std::size_t length;
  };

  void add_pattern(const std::string& name, std::string_view text);
  bool hide(std::string& text, std::size_t shortest) const;

  std::map<std::string, std::string, std::less<>> values_;  // by their variable
  std::vector<Pattern> patterns_;                           // the longest first, since one may hold another
};

}  // namespace cellflow::detail
