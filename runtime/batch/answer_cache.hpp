#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "runtime/records/record.hpp"
#include "trace/store/checkpoint_store.hpp"

namespace cellflow::detail {

// The answers of nodes with `cache`, by their request. They belong to the database, and outlive every batch.
//
// Answers are stored in the order in which they came, with an index by request. A later run mostly asks for them in
// about the same order. So when it finds one through the index, it reads those that follow too, and finds the next ones
// in memory.
//
// A miss needs no query once a filter in memory has all keys of the index. The misses themselves fill it, a few keys
// each, so a run that has few of them does not read a large index.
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
    std::unique_ptr<Key> sequel{};  // if it is set, whoever finds this entry reads on from there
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
    std::set<Key> starts;  // the first row of each read
    std::size_t bytes = 0;
  };

  // The caller of these holds mutex_.
  Entry* find_in_memory(const RecordKey& request);
  std::optional<Key> find_row(const RecordKey& request);
  void add_to_filter(std::string_view request);
  bool may_be_in_index(const RecordKey& request) const;
  void fill_filter_further();
  std::pair<KeyRange, std::size_t> plan_read(const Key& first);
  void shelve(const std::vector<Row>& rows, std::size_t limit);
  void read_ahead(std::unique_lock<std::mutex>& lock, const Key& first);

  CheckpointStore& store_;
  const std::string workflow_;
  const std::int64_t start_ns_;

  std::mutex mutex_;
  std::int64_t last_time_ns_;
  std::set<std::string> discarded_;
  std::uint64_t erasures_ = 0;
  Shelf uncommitted_;  // what add() was given, while the store may not show it yet
  Shelf read_;
  Shelf read_before_;       // was read_ until that was full
  std::size_t credit_ = 0;  // how many rows may be read ahead; each that is found in memory earns two

  std::vector<bool> filter_;            // empty until it is needed
  std::optional<KeyRange> unfiltered_;  // the rows of the index that the filter does not have yet
  std::size_t misses_ = 0;
};

}  // namespace cellflow::detail
