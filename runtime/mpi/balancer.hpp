#pragma once

#include <cellflow/collected.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "runtime/mpi/messages.hpp"
#include "runtime/records/record.hpp"

namespace cellflow::detail {

// Decides which rank runs which records, and puts the results back in input order.
//
// The first work units hold one record each. Later units grow until one takes about 20 ms. A rank gets as many units at
// once as its capacity. While records are quick it gets twice as many, so that it does not sit idle until the next
// message arrives.
//
// Threads: one.
class Balancer {
 public:
  // `capacities` says how many records each rank can run at once. `records_wait` says that the plan has waiting nodes.
  Balancer(const std::vector<std::size_t>& capacities, bool records_wait);

  // Returns the number of records that must be read ahead to keep every rank busy.
  std::size_t window() const noexcept;

  void add(const std::vector<InputRecord>& records);

  // Fills in the id and the records of `unit`, and returns the rank that is to run it. Returns nothing if no record is
  // waiting or no rank has room.
  std::optional<int> assign(WorkUnit& unit);

  // Stores a rank's results, and returns all results that are next in input order. A record that the rank did not start
  // is assigned again later. Throws Error if `reply` matches no unit in flight.
  std::vector<Outcome<Value>> collect(int rank, WorkResults& reply);

 private:
  struct Entry {
    InputRecord record;
    std::optional<Outcome<Value>> result{};
  };

  struct RankLoad {
    std::size_t capacity;
    std::size_t units = 0;
  };

  Entry& at(std::uint64_t position) { return entries_.at(position - first_); }

  const std::size_t max_unit_size_;
  std::vector<RankLoad> ranks_;
  std::size_t unit_size_ = 1;
  bool records_are_quick_ = false;

  // A record's position is its number in the order of add(), from 0.
  std::deque<Entry> entries_;         // the records whose results collect() has not yet returned
  std::uint64_t first_ = 0;           // the position of entries_.front()
  std::uint64_t next_ = 0;            // the first position that was never assigned
  std::set<std::uint64_t> recalled_;  // the positions that a rank gave back without running them

  // The positions in each unit, by the unit's id. The id is the unit's first position.
  std::map<std::uint64_t, std::vector<std::uint64_t>> units_in_flight_;
};

}  // namespace cellflow::detail
