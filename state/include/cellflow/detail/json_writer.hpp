#pragma once

#include <cellflow/detail/value_class.hpp>
#include <cstddef>
#include <string>
#include <string_view>

namespace cellflow::detail {

// Appends JSON to a string. Once the writer is full(), it skips the remaining work and the text is only a prefix of the
// JSON. Tracing the start of a huge value therefore costs no more than tracing a small value.
class JsonWriter {
 public:
  explicit JsonWriter(std::string& out, std::size_t limit = std::string::npos) noexcept : out_(out), limit_(limit) {}

  // Makes a writer that throws TypeError for a value that JSON cannot represent. An ordinary writer substitutes a
  // string for such a value.
  static JsonWriter exact(std::string& out, std::size_t limit = std::string::npos) noexcept {
    JsonWriter writer(out, limit);
    writer.exact_ = true;
    return writer;
  }

  bool full() const noexcept { return out_.size() > limit_; }

  void value(const Value& value);

  // Bytes that are not UTF-8 become U+FFFD.
  void string(std::string_view text);

  template <class Range, class Each>
  void array(const Range& items, Each each) {
    sequence('[', ']', items, each);
  }

  template <class Range, class Each>
  void object(const Range& entries, Each each) {
    sequence('{', '}', entries, [&](const auto& entry) {
      string(entry.first);
      out_ += ':';
      each(entry.second);
    });
  }

 private:
  // SQLite refuses deeply nested JSON, and one such value must not hide the spans stored beside it.
  static constexpr int max_depth = 200;

  template <class Range, class Each>
  void sequence(char open, char close, const Range& items, Each each) {
    if (depth_ == max_depth) {
      stand_in("<nested too deeply>");
      return;
    }
    ++depth_;
    out_ += open;
    bool first = true;
    for (const auto& item : items) {
      if (full()) break;
      if (!first) out_ += ',';
      first = false;
      each(item);
    }
    out_ += close;
    --depth_;
  }

  void real(double number);
  // Writes `text` instead of a value that JSON cannot represent. An exact writer throws TypeError.
  void stand_in(std::string_view text);

  std::string& out_;
  std::size_t limit_;
  int depth_ = 0;
  bool exact_ = false;
};

}  // namespace cellflow::detail
