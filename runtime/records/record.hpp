#pragma once

#include <array>
#include <atomic>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cellflow::detail {

inline constexpr std::size_t longest_record = std::size_t{16} << 20U;

// What a record is known by in a database: a hash of its content, and perhaps of which occurrence it is.
struct RecordKey {
  std::string_view bytes() const noexcept { return {data.data(), data.size()}; }
  bool operator==(const RecordKey&) const = default;

  std::array<char, 16> data{};
};

// One record of the input, not yet parsed. Its views point into its Chunk.
struct InputRecord {
  std::string_view text{};
  std::uint64_t index = 0;        // its context
  std::uint64_t line = 0;         // of its start, from 1
  const char* problem = nullptr;  // why it cannot be parsed, if that is known already
  RecordKey key{};
  std::optional<std::string_view> saved{};      // its output from an earlier run; empty if `where` dropped it
  const std::atomic<bool>* recalled = nullptr;  // once that is set, it is not started
};

// Records that were read together.
struct Chunk {
  std::string bytes;
  std::deque<std::string> texts;  // of converted records, and saved outputs
  std::vector<InputRecord> records;
};

}  // namespace cellflow::detail

// For the span of a record that could not be read.
template <>
struct cellflow::Codec<cellflow::detail::InputRecord> {
  static Value encode(const detail::InputRecord& record) { return Map{{"line", record.line}, {"text", record.text}}; }
};
