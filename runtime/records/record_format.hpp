#pragma once

#include <cellflow/value.hpp>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/records/record_layout.hpp"

namespace cellflow::detail {

// How records are found in a text, and what they mean. Everything throws Error.
//
// Threads: one at a time calls cut(), and any number the rest.
class RecordFormat {
 public:
  // The first bytes of a text: a record, or something that lies between two.
  struct Cut {
    std::size_t size = 0;
    std::size_t lines = 0;      // line feeds in it
    std::string_view record{};  // empty if it is none
    const char* problem = nullptr;
  };

  RecordFormat() = default;
  RecordFormat(const RecordFormat&) = delete;
  RecordFormat& operator=(const RecordFormat&) = delete;
  virtual ~RecordFormat() = default;

  // Nothing if more text is needed; the next call then has the same start. `last` means that there is no more.
  virtual std::optional<Cut> cut(std::string_view text, bool last) = 0;

  // At the end of the text.
  virtual void check_complete() const {}

  // Gives the values that the RecordLayout lists.
  virtual void read(std::string_view record, Value* values) const = 0;

  // All of the record, for a reject.
  virtual Value whole(std::string_view record) const = 0;

  // What a record's meaning depends on besides its own text; or, if `decoded`, besides what whole() gives.
  virtual std::string context(bool /*decoded*/) const { return {}; }

  // For make_format() in another process.
  virtual Value description() const { return {}; }

  // What read() has noticed so far, as bytes; and the same from another process.
  virtual std::string observations() const { return {}; }
  virtual void add_observations(std::string_view /*bytes*/) {}

  // What the user should know, once all records have been read.
  virtual std::vector<std::string> last_notes() const { return {}; }
};

// The line that `text` starts with.
std::optional<RecordFormat::Cut> cut_line(std::string_view text, bool last) noexcept;

// The layout outlives the format.
std::unique_ptr<RecordFormat> make_json_lines(const RecordLayout& layout);

// One that can read the records which the described one has cut.
std::unique_ptr<RecordFormat> make_format(const Value& description, const RecordLayout& layout);

// The items of an array, or objects that each take several lines.
std::unique_ptr<RecordFormat> make_json_values(const RecordLayout& layout);

}  // namespace cellflow::detail
