#pragma once

#include <cellflow/value.hpp>
#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime/records/record_layout.hpp"

namespace cellflow::detail {

// Reads a workflow's inputs from JSON objects. The whole text is validated, but values are built only for the parts
// that the layout uses. The two functions that read are those of RecordFormat.
//
// Threads: any number.
class JsonRecordReader {
 public:
  explicit JsonRecordReader(const RecordLayout& layout);

  void read(std::string_view text, Value* values) const;
  void read_tile(TileCall& call) const;

 private:
  class Matches;
  class TileReading;

  const RecordLayout& layout_;

  // The positions of the fields that are read from each key.
  std::unordered_map<std::string_view, std::vector<std::size_t>> by_key_;
  std::unordered_map<std::u32string, std::vector<std::size_t>> by_folded_key_;
  std::vector<std::size_t> folded_sizes_;  // of each field's key
};

}  // namespace cellflow::detail
