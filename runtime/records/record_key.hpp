// The hashes by which records, and the steps inside them, are known. They are stored: docs/database.md gives them.
#pragma once

#include "runtime/records/record.hpp"
#include "runtime/records/record_format.hpp"

namespace cellflow::detail {

RecordKey key_of(std::string_view bytes, std::uint64_t seed) noexcept;

// Saving a file again changes its quotes, spaces and separators. That must not repeat effects, so a workflow that has
// any gives a `decoder`. Running pure expressions again costs less than decoding each record here.
RecordKey content_key(const InputRecord& record, const RecordFormat* decoder, std::uint64_t seed);

// One of several disjoint parts of an input.
struct Shard {
  bool has(const InputRecord& record, const RecordFormat* decoder) const;

  std::uint64_t number = 0;
  std::uint64_t count = 1;
};

}  // namespace cellflow::detail
