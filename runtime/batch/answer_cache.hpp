#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>

#include "runtime/records/record.hpp"
#include "trace/store/checkpoint_store.hpp"

namespace cellflow::detail {

// The answers of nodes with `cache`, by their request. They belong to the database, and outlive every batch.
//
// Answers are stored in the order in which they came, with an index by request. A later run mostly asks for them in
// about the same order. So when it finds one through the index, it reads those that follow too, and finds the next ones
// in memory.
//
// Threads:  any number.
// Progress: a mutex.
class AnswerCache {
 public:
  AnswerCache(CheckpointStore& store, std::string workflow);

  std::optional<std::string> find(const RecordKey& request, std::chrono::nanoseconds oldest);
  void add(const std::string& source, const RecordKey& request, std::string_view answer);

  // Erases what the source has added since this run began, and adds nothing more from it.
  void discard_this_run(const std::string& source);

 private:
  struct Entry {
    std::int64_t time_ns;
    std::string answer;
  };

  struct Hash {
    std::size_t operator()(const RecordKey& key) const noexcept {
      std::size_t start = 0;
      std::memcpy(&start, key.data.data(), sizeof start);
      return start;
    }
  };

  // Some entries in memory, and about how much of it they take.
  struct Shelf {
    void put(const RecordKey& request, Entry entry);
    bool is_full() const noexcept;

    std::unordered_map<RecordKey, Entry, Hash> entries;
    std::size_t bytes = 0;
  };

  // The caller of these holds mutex_.
  const Entry* find_in_memory(const RecordKey& request);
  std::optional<Key> find_row(const RecordKey& request) const;
  void read_from(const Key& first);

  CheckpointStore& store_;
  const std::string workflow_;
  const std::int64_t start_ns_;

  std::mutex mutex_;
  std::int64_t last_time_ns_;
  std::set<std::string> discarded_;
  Shelf uncommitted_;  // what add() was given, while the store may not show it yet
  Shelf read_;
  Shelf read_before_;  // was read_ until that was full
  std::size_t rows_to_read_ = 1;
  std::size_t hits_since_read_ = 0;
};

}  // namespace cellflow::detail
