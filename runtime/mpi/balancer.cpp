#include "runtime/mpi/balancer.hpp"

#include <algorithm>

namespace cellflow::detail {
namespace {

constexpr std::int64_t parcel_ns = 20'000'000;
constexpr std::int64_t quick_ns = 500'000'000;

}  // namespace

// Records that wait all start at once, and so cannot be recalled.
Balancer::Balancer(const std::vector<std::size_t>& places, bool records_wait) : largest_(records_wait ? 16 : 2048) {
  for (const std::size_t count : places) ranks_.push_back({count});
}

std::size_t Balancer::window() const noexcept {
  std::size_t parcels = 4;
  for (const Rank& rank : ranks_) parcels += 4 * rank.places;
  return 512 + (parcels * largest_);
}

void Balancer::add(const std::vector<InputRecord>& records) {
  for (const InputRecord& record : records) entries_.push_back({record});
}

std::optional<int> Balancer::deal(WorkUnit& parcel) {
  const std::uint64_t end = first_ + entries_.size();
  if (recalled_.empty() && next_ == end) return std::nullopt;
  const auto load = [](const Rank& rank) {
    return static_cast<double>(rank.parcels) / static_cast<double>(rank.places);
  };
  const auto idlest = std::ranges::min_element(ranks_.rbegin(), ranks_.rend(), {}, load);  // rank 0 has other work
  if (load(*idlest) >= (quick_ ? 2 : 1)) return std::nullopt;
  ++idlest->parcels;

  std::vector<std::uint64_t> positions;
  while (positions.size() < size_ && (!recalled_.empty() || next_ != end))
    positions.push_back(recalled_.empty() ? next_++ : recalled_.extract(recalled_.begin()).value());
  parcel.id = positions[0];
  parcel.records.clear();
  for (const std::uint64_t position : positions) parcel.records.push_back(at(position).record);
  parcels_[parcel.id] = std::move(positions);
  return static_cast<int>(ranks_.rend() - idlest) - 1;
}

std::vector<Outcome<Value>> Balancer::collect(int rank, WorkResults& reply) {
  const auto parcel = parcels_.extract(reply.id);
  if (!parcel || parcel.mapped().size() != reply.results.size()) throw Error("a rank's results fit no parcel");
  --ranks_.at(static_cast<std::size_t>(rank)).parcels;
  std::int64_t done = 0;
  for (auto result = reply.results.begin(); const std::uint64_t position : parcel.mapped()) {
    if (result->ok() && result->value().kind() == Value::Kind::boolean) {
      recalled_.insert(position);
    } else {
      at(position).result = std::move(*result);
      ++done;
    }
    ++result;
  }
  const std::int64_t record_ns = std::max<std::int64_t>(reply.duration_ns / std::max<std::int64_t>(done, 1), 1);
  quick_ = record_ns < quick_ns;
  size_ = std::clamp<std::size_t>(static_cast<std::size_t>(parcel_ns / record_ns), 1, std::min(largest_, 2 * size_));

  std::vector<Outcome<Value>> ready;
  for (; !entries_.empty(); entries_.pop_front(), ++first_) {
    std::optional<Outcome<Value>>& result = entries_.front().result;
    if (!result) break;
    ready.push_back(std::move(*result));
  }
  return ready;
}

}  // namespace cellflow::detail
