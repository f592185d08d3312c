#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "runtime/mpi/messages.hpp"

namespace cellflow::detail {

// Decides which rank runs which records, and puts their results back in order.
//
// A parcel starts as one record, and grows until it takes about 20 ms. A rank has a parcel for each of its places; and
// while records are quick a second, so that it does not wait for the next message.
//
// Threads: one.
class Balancer {
 public:
  Balancer(const std::vector<std::size_t>& places, bool records_wait);

  // How many records it takes to keep every rank busy.
  std::size_t window() const noexcept;

  void add(const std::vector<InputRecord>& records);

  // Fills in the id and the records, if there are any and a rank has room, and returns that rank.
  std::optional<int> deal(WorkUnit& parcel);

  // Returns the results that are now in order. Throws Error if they fit no parcel.
  std::vector<Outcome<Value>> collect(int rank, WorkResults& reply);

 private:
  struct Entry {
    InputRecord record;
    std::optional<Outcome<Value>> result{};
  };

  struct Rank {
    std::size_t places;
    std::size_t parcels = 0;
  };

  Entry& at(std::uint64_t position) { return entries_.at(position - first_); }

  const std::size_t largest_;
  std::vector<Rank> ranks_;
  std::size_t size_ = 1;
  bool quick_ = false;

  // Records have positions, from 0.
  std::deque<Entry> entries_;
  std::uint64_t first_ = 0;
  std::uint64_t next_ = 0;  // the first that was never dealt
  std::set<std::uint64_t> recalled_;
  std::map<std::uint64_t, std::vector<std::uint64_t>> parcels_;  // each by its first position
};

}  // namespace cellflow::detail
