#pragma once

#include <cellflow/value.hpp>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/records/record.hpp"
#include "runtime/records/record_layout.hpp"

namespace cellflow::detail {

inline const InputRecord& record_in_row(const TileCall& call, std::size_t row) noexcept {
  return *call.arguments[0][row].address<InputRecord>();
}

// Finds the records in a text and parses them. Its functions report failures by throwing Error.
//
// Threads: any number, except that only one at a time may call cut() unless records_start_lines() is true.
class RecordFormat {
 public:
  // The bytes that cut() takes from the front of a text: either a record, or filler between records.
  struct Cut {
    std::size_t size = 0;
    std::size_t lines = 0;          // the number of line feeds in these bytes
    std::string_view record{};      // empty for filler
    const char* problem = nullptr;  // why the record cannot be parsed, if that is known already
  };

  RecordFormat() = default;
  RecordFormat(const RecordFormat&) = delete;
  RecordFormat& operator=(const RecordFormat&) = delete;
  virtual ~RecordFormat() = default;

  // Takes the next record or filler from the front of `text`. Returns nullopt if more text is needed, and the next
  // call must then pass a text with the same start. `last` means that the input ends with `text`.
  virtual std::optional<Cut> cut(std::string_view text, bool last) = 0;

  // Whether every record starts a line, and cut() depends on nothing but its arguments.
  virtual bool records_start_lines() const noexcept { return true; }

  // Called at the end of the input. Throws Error if the input was cut short.
  virtual void check_complete() const {}

  // Parses a record, and writes the values that the RecordLayout lists to `values`.
  virtual void read(std::string_view record, Value* values) const = 0;

  // The same for a tile, whose only argument is the InputRecord. Where read() would throw, the first value is unknown.
  // Of a value that the workflow reads only by keys, it may leave out the other keys. The values stay valid until this
  // thread reads another tile.
  virtual void read_tile(TileCall& call) const = 0;

  // Parses the whole record, whatever the layout uses. This is how a rejected record is reported.
  virtual Value whole(std::string_view record) const = 0;

  // Returns what a record's meaning depends on apart from its own text, such as the CSV header. If `decoded` is set,
  // returns what the meaning depends on apart from the result of whole().
  virtual std::string context(bool /*decoded*/) const { return {}; }

  // Returns the names of the columns that `record` has, if all records have the same.
  virtual std::vector<std::string> column_names() const { return {}; }

  // Returns a value from which make_format() can rebuild this format in another process.
  virtual Value description() const { return {}; }

  // observations() encodes what read() has noticed so far for last_notes(). add_observations() merges in the
  // observations of another process.
  virtual std::string observations() const { return {}; }
  virtual void add_observations(std::string_view /*bytes*/) {}

  // Returns the notes to show the user after all records have been read.
  virtual std::vector<std::string> last_notes() const { return {}; }
};

// Cuts the first line from `text`. Returns nullopt if the line is incomplete and `last` is not set.
std::optional<RecordFormat::Cut> cut_line(std::string_view text, bool last) noexcept;

// Makes the format for JSON Lines. Here and below, `layout` must outlive the format.
std::unique_ptr<RecordFormat> make_json_lines(const RecordLayout& layout);

// Makes a format from another format's description(). The result can read the records that the other format has cut.
std::unique_ptr<RecordFormat> make_format(const Value& description, const RecordLayout& layout);

// Makes the format for the items of a JSON array, or for JSON objects that each span several lines.
std::unique_ptr<RecordFormat> make_json_values(const RecordLayout& layout);

}  // namespace cellflow::detail
