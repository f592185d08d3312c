// A program that links this has its operator new replaced, by one that counts and can fail.
#pragma once

namespace support {

// On all threads, with oneTBB's tasks.
long allocations() noexcept;

// How many of them were tasks, which oneTBB takes from a pool.
long tasks() noexcept;

// Lets `first` more allocations through, and then fails `count` in a row.
void fail_allocations(long first, long count) noexcept;

}  // namespace support
