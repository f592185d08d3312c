#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace cellflow::detail {

// Counts durations in 32 buckets for each power of two, so the middle of a bucket is within 1/64 of every duration in
// the bucket. The bucket numbers are stored in databases, and docs/database.md defines them.
class Histogram {
 public:
  static constexpr std::size_t buckets = std::size_t{59} * 32;

  Histogram() = default;
  Histogram(std::size_t first_bucket, std::vector<std::uint64_t> counts) noexcept
      : first_(first_bucket), counts_(std::move(counts)) {}

  void add(std::int64_t ns, std::uint64_t times = 1) {
    const auto value = static_cast<std::uint64_t>(std::max<std::int64_t>(ns, 0));
    const auto shift = static_cast<std::size_t>(std::bit_width(value | 32U)) - 6;
    const std::size_t bucket = (32 * shift) + (value >> shift);
    if (bucket - first_ >= counts_.size()) [[unlikely]]
      grow_to_include(bucket);
    counts_[bucket - first_] += times;
  }

  // Returns the approximate `rank`th shortest duration, counting from 1.
  std::int64_t at_rank(std::uint64_t rank) const noexcept {
    std::size_t bucket = first_;
    for (const std::uint64_t count : counts_) {
      if (count >= rank) break;
      rank -= count;
      ++bucket;
    }
    bucket = std::min(bucket, buckets - 1);
    const std::size_t shift = std::max<std::size_t>(bucket / 32, 1) - 1;
    return static_cast<std::int64_t>(((bucket - (32 * shift)) << shift) + ((std::uint64_t{1} << shift) / 2));
  }

  std::size_t first_bucket() const noexcept { return first_; }
  const std::vector<std::uint64_t>& counts() const noexcept { return counts_; }

 private:
  void grow_to_include(std::size_t bucket) {
    if (counts_.empty()) first_ = bucket;
    if (bucket >= first_) {
      counts_.resize(bucket - first_ + 1);
      return;
    }
    counts_.insert(counts_.begin(), first_ - bucket, 0);
    first_ = bucket;
  }

  std::size_t first_ = 0;
  std::vector<std::uint64_t> counts_;
};

}  // namespace cellflow::detail
