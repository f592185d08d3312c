#pragma once

#include <array>
#include <atomic>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace cellflow::detail {

inline constexpr std::size_t longest_record = std::size_t{16} << 20U;

// Identifies a record in a database. The key is a hash of the record's content, and may also cover which occurrence of
// that content the record is.
struct RecordKey {
  std::string_view bytes() const noexcept { return {data.data(), data.size()}; }
  bool operator==(const RecordKey&) const = default;

  std::array<char, 16> data{};
};

class RecordFormat;

// A format, and the seeds that keep the keys of its records apart from those of other formats.
struct KnownFormat {
  std::shared_ptr<RecordFormat> format;
  std::uint64_t text_seed;     // a digest of RecordFormat::context(false)
  std::uint64_t decoded_seed;  // and of context(true)
};

// One file of the input.
struct InputSource {
  const RecordFormat& format() const noexcept { return *known->format; }

  std::string name;  // as messages give it
  const KnownFormat* known;
};

// One record of the input, not yet parsed. Its views point into its Chunk.
struct InputRecord {
  std::string_view text{};
  const InputSource* source = nullptr;
  std::uint64_t index = 0;        // the record's position in the input, which is also its context
  std::uint64_t line = 0;         // the line on which the record starts, or its row of Parquet, counted from 1
  const char* problem = nullptr;  // why the record cannot be parsed, if the reader already knows
  RecordKey key{};

  // The bytes of the key that the first release gave the record. It is null unless the database may still have such
  // keys.
  const std::string* old_key = nullptr;

  // The record's output from an earlier run. The text is empty if `where` dropped the record.
  std::optional<std::string_view> saved{};

  // If this flag is set before the record starts, the record is skipped.
  const std::atomic<bool>* recalled = nullptr;
};

}  // namespace cellflow::detail

// Lets the trace show the line and the text of a record that could not be read.
template <>
struct cellflow::Codec<cellflow::detail::InputRecord> {
  static Value encode(const detail::InputRecord& record) { return Map{{"line", record.line}, {"text", record.text}}; }
};
