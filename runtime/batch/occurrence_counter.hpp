#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/batch/scratch_index.hpp"
#include "runtime/records/record.hpp"

namespace cellflow::detail {

// Counts how often each key occurs in the input, in a bounded amount of memory. The latest keys are in a hash table.
// Whenever that is full, they move to the scratch database together and in order, which is far faster than one by one.
//
// Threads: one at a time.
class OccurrenceCounter : private ScratchDatabase {
 public:
  OccurrenceCounter() : ScratchDatabase("CREATE TABLE seen (key BLOB PRIMARY KEY, times INTEGER) WITHOUT ROWID") {}

  // Counts one more occurrence of the key, and returns the number of earlier ones.
  std::int64_t count(const RecordKey& key);

  bool has(const RecordKey& key) { return slot_of(key).times != 0 || times_moved(key) != 0; }

 private:
  struct Slot {
    RecordKey key;
    std::int64_t times = 0;  // 0 if the slot is free
  };

  Slot& slot_of(const RecordKey& key);
  std::int64_t times_moved(const RecordKey& key);
  void make_room();
  void move_to_database();

  std::vector<Slot> slots_ = std::vector<Slot>(1024);  // with linear probing; the size is a power of two
  std::size_t used_ = 0;
  std::vector<bool> filter_;  // tells of most keys that they have not been moved; empty until the first move
  Statement select_{connection_, "SELECT times FROM seen WHERE key = ?"};
  Statement store_{connection_, "REPLACE INTO seen VALUES (?, ?)"};
};

}  // namespace cellflow::detail
