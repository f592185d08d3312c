#include <algorithm>
#include <bit>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "state/encoding/short_text.hpp"

namespace cellflow {

namespace {
constexpr std::size_t largest_scanned = 16;
}

Map::Map(std::initializer_list<Entry> entries) {
  entries_.reserve(entries.size());
  for (const auto& [key, value] : entries) set(key, value);
}

// Returns the bucket that holds `key`, or the empty bucket where `key` belongs. At most half of the buckets are in use,
// so the search ends.
std::size_t Map::bucket(std::string_view key) const noexcept {
  const std::size_t mask = buckets_.size() - 1;
  std::size_t at = std::hash<std::string_view>()(key) & mask;
  while (buckets_[at] != 0 && entries_[buckets_[at] - 1].first != key) at = (at + 1) & mask;
  return at;
}

std::size_t Map::position(std::string_view key) const noexcept {
  if (buckets_.empty()) {
    std::size_t at = 0;
    while (at != entries_.size() && !detail::is_same_text(entries_[at].first, key)) ++at;
    return at;
  }
  const std::uint32_t stored = buckets_[bucket(key)];
  return stored == 0 ? entries_.size() : stored - 1;
}

void Map::set(std::string key, Value value) {
  if (const std::size_t at = position(key); at != entries_.size()) {
    entries_[at].second = std::move(value);
    return;
  }
  if (entries_.size() >= largest_scanned && entries_.size() * 2 >= buckets_.size()) {
    buckets_ = std::vector<std::uint32_t>(std::bit_ceil(entries_.size() * 4));
    for (std::uint32_t i = 0; i < entries_.size(); ++i) buckets_[bucket(entries_[i].first)] = i + 1;
  }
  entries_.emplace_back(std::move(key), std::move(value));
  if (!buckets_.empty()) buckets_[bucket(entries_.back().first)] = static_cast<std::uint32_t>(entries_.size());
}

const Value* Map::find(std::string_view key) const noexcept {
  const std::size_t at = position(key);
  return at == entries_.size() ? nullptr : &entries_[at].second;
}

const Value& Map::at(std::string_view key) const {
  const Value* value = find(key);
  if (value == nullptr) throw Error("the map has no key \"" + std::string(key) + "\"");
  return *value;
}

bool Map::operator==(const Map& other) const {
  return size() == other.size() && std::ranges::all_of(entries_, [&](const Entry& entry) {
           const Value* value = other.find(entry.first);
           return value != nullptr && *value == entry.second;
         });
}

}  // namespace cellflow
