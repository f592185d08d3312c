// The hashes that identify records, and the calls that are made for each record. The hashes are stored in databases,
// and docs/database.md specifies them.
#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/records/record.hpp"
#include "runtime/records/record_format.hpp"

namespace cellflow::detail {

RecordKey key_of(std::string_view bytes, std::uint64_t seed) noexcept;

// Hashes a record's content: its parsed value if `decoder` is given, and otherwise its text.
//
// Saving a file again can change its quotes, spaces and separators. Such a change must not repeat side effects, so a
// workflow that has any passes a `decoder`. A workflow of pure expressions passes null, because running it again costs
// less than parsing every record here.
RecordKey content_key(const InputRecord& record, const RecordFormat* decoder, std::uint64_t seed);

// One of several disjoint parts of an input.
struct Shard {
  bool has(const InputRecord& record, const RecordFormat* decoder) const;

  std::uint64_t number = 0;
  std::uint64_t count = 1;
};

}  // namespace cellflow::detail
