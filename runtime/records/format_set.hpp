#pragma once

#include <cellflow/value.hpp>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/records/record.hpp"
#include "runtime/records/record_format.hpp"

namespace cellflow::detail {

// The formats of a batch's files. Files with the same header share one.
//
// Threads: any number.
class FormatSet {
 public:
  // `layout` must outlive the set.
  explicit FormatSet(const RecordLayout& layout) noexcept : layout_(layout) {}

  // Returns the format that has this RecordFormat::description(). It lasts as long as the set.
  const KnownFormat& with(const Value& description);

  // These do for all formats what those of RecordFormat do for one.
  std::string observations() const;
  void add_observations(std::string_view bytes);
  std::vector<std::string> last_notes() const;

 private:
  const RecordLayout& layout_;
  mutable std::mutex mutex_;
  std::map<std::string, KnownFormat> formats_;  // by the bytes of their descriptions
};

// Reads a tile as RecordFormat::read_tile() does, but each record in the format of its own source.
void read_mixed_tile(TileCall& call);

}  // namespace cellflow::detail
