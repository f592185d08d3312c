#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/records/input_text.hpp"
#include "runtime/records/record.hpp"

namespace cellflow::detail {

class ChunkReader;

// A block of the input, and the records that end in it. ChunkReader says in which steps it is filled.
struct Chunk {
  // What was found on the assumption that the block's second line starts a record. `records` then begins with a
  // placeholder, and counts its lines from 0.
  struct Guess {
    std::size_t start = 0;  // the offset of the second line
    std::size_t end = 0;    // the offset after the last whole record
    std::uint64_t lines = 0;
    bool is_ascii = false;
    bool is_utf8 = false;
  };

  std::size_t size_in_memory() const noexcept {
    std::size_t size = bytes.capacity() + (records.capacity() * sizeof(InputRecord));
    for (const std::string& text : texts) size += text.capacity();
    return size;
  }

  std::shared_ptr<ChunkReader> reader{};  // keeps the file open until the chunk is joined
  const InputSource* source = nullptr;
  std::optional<FileRange> unread{};  // set while the block is still in the file
  bool is_last = false;
  bool next_is_ready = false;  // whether the next block can be read without waiting
  std::string bytes{};
  std::string read_error{};  // why the block could not be read; it is reported when its turn comes
  std::optional<Guess> guess{};
  std::vector<InputRecord> records{};

  // These own what the records point to besides `bytes`: joined and converted records, and saved outputs.
  std::deque<std::string> texts{};
  std::shared_ptr<const Chunk> origin{};  // set if the records were taken from another chunk
};

}  // namespace cellflow::detail
