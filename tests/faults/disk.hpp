#pragma once

#include <cstdint>

namespace support {

// While it lives, SQLite's files in this process are on a disk that fails as it is told to, and never waits for a sync.
// No database may be open when it is made or destroyed.
class FaultyDisk {
 public:
  enum class Fault : std::uint8_t {
    none,
    full,        // from that operation on, nothing more is written
    one_failure  // that operation fails; a write, after half of it is done
  };

  FaultyDisk();
  FaultyDisk(const FaultyDisk&) = delete;
  FaultyDisk& operator=(const FaultyDisk&) = delete;
  ~FaultyDisk();

  // The operations are making a file, and writing, truncating, syncing and mapping one. They count from 0, from now.
  static void set(Fault fault, std::int64_t operation = 0);

  // Since set().
  static bool has_failed();
};

}  // namespace support
