#include "runtime/mpi/balancer.hpp"

#include <algorithm>
#include <cellflow/error.hpp>
#include <utility>

namespace cellflow::detail {
namespace {

constexpr std::int64_t target_unit_ns = 20'000'000;
constexpr std::int64_t quick_record_ns = 500'000'000;

}  // namespace

// Records that wait all start at once, so none of them can be recalled. Their units are therefore kept small.
Balancer::Balancer(const std::vector<std::size_t>& capacities, bool records_wait)
    : max_unit_size_(records_wait ? 16 : 2048) {
  for (const std::size_t capacity : capacities) ranks_.push_back({.capacity = capacity});
}

std::size_t Balancer::window() const noexcept {
  std::size_t units = 4;
  for (const RankLoad& rank : ranks_) units += 4 * rank.capacity;
  return 512 + (units * max_unit_size_);
}

void Balancer::add(const std::vector<InputRecord>& records) {
  for (const InputRecord& record : records) entries_.push_back({record});
}

std::optional<int> Balancer::assign(WorkUnit& unit) {
  const std::uint64_t end = first_ + entries_.size();
  if (recalled_.empty() && next_ == end) return std::nullopt;
  const auto load = [](const RankLoad& rank) {
    return static_cast<double>(rank.units) / static_cast<double>(rank.capacity);
  };
  // The search runs backwards so that rank 0, which also coordinates, loses every tie.
  const auto idlest = std::ranges::min_element(ranks_.rbegin(), ranks_.rend(), {}, load);
  if (load(*idlest) >= (records_are_quick_ ? 2 : 1)) return std::nullopt;
  ++idlest->units;

  std::vector<std::uint64_t> positions;
  while (positions.size() < unit_size_ && (!recalled_.empty() || next_ != end)) {
    if (recalled_.empty()) {
      positions.push_back(next_);
      ++next_;
    } else {
      positions.push_back(*recalled_.begin());
      recalled_.erase(recalled_.begin());
    }
  }
  unit.id = positions[0];
  unit.records.clear();
  for (const std::uint64_t position : positions) unit.records.push_back(at(position).record);
  units_in_flight_[unit.id] = std::move(positions);
  return static_cast<int>(ranks_.rend() - idlest) - 1;
}

std::vector<Outcome<Value>> Balancer::collect(int rank, WorkResults& reply) {
  const auto unit = units_in_flight_.extract(reply.id);
  if (!unit || unit.mapped().size() != reply.results.size()) throw Error("a rank's results fit no work unit");
  --ranks_.at(static_cast<std::size_t>(rank)).units;
  std::int64_t done = 0;
  auto result = reply.results.begin();
  for (const std::uint64_t position : unit.mapped()) {
    // The plan gives `false` as the result of a record that was recalled.
    if (result->ok() && result->value().kind() == Value::Kind::boolean) {
      recalled_.insert(position);
    } else {
      at(position).result = std::move(*result);
      ++done;
    }
    ++result;
  }
  const std::int64_t record_ns = std::max<std::int64_t>(reply.duration_ns / std::max<std::int64_t>(done, 1), 1);
  records_are_quick_ = record_ns < quick_record_ns;
  unit_size_ = std::clamp<std::size_t>(static_cast<std::size_t>(target_unit_ns / record_ns), 1,
                                       std::min(max_unit_size_, 2 * unit_size_));

  std::vector<Outcome<Value>> ready;
  while (!entries_.empty()) {
    std::optional<Outcome<Value>>& oldest = entries_.front().result;
    if (!oldest) break;
    ready.push_back(std::move(*oldest));
    entries_.pop_front();
    ++first_;
  }
  return ready;
}

}  // namespace cellflow::detail
