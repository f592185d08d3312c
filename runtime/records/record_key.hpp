// The hashes that identify records, and the calls that are made for each record. The hashes are stored in databases,
// and docs/database.md specifies them.
#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/records/record.hpp"
#include "runtime/records/record_format.hpp"
#include "state/encoding/binary.hpp"

namespace cellflow::detail {

RecordKey key_of(std::string_view bytes, std::uint64_t seed) noexcept;

// Reads the bytes of a key.
RecordKey take_key(ByteReader& reader);

// Hashes a record's content: all of its parsed value if `decoded`, and otherwise its text.
RecordKey content_key(const InputRecord& record, bool decoded, std::uint64_t seed);

// Hashes the typed values that the workflow reads from a record, or the text of a record that cannot be read.
//
// Saving a file again can change its columns, and how its numbers are spelled. That must not repeat side effects, so a
// workflow that has any knows its records by this. For pure expressions, running again costs less than parsing here.
RecordKey key_of_inputs(const InputRecord& record, const RecordLayout& layout);

// Differs for two layouts if key_of_inputs() could give one record different keys under them.
std::uint64_t digest_of_inputs(const RecordLayout& layout);

// One of several disjoint parts of an input.
struct Shard {
  bool has(const InputRecord& record, bool decoded) const;
  bool has_session(std::string_view session) const;

  std::uint64_t number = 0;
  std::uint64_t count = 1;
};

}  // namespace cellflow::detail
