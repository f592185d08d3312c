#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <unordered_map>
#include <utility>

namespace cellflow::detail {

// A queue in which owners take turns, and each owner's items keep their order. So one item of a short run does not
// wait behind ten thousand of a long one.
//
// Items are served in rounds. A new item joins the round after that of its owner's last item, or the round after the
// current one if that is later. Urgent items come before all rounds.
//
// Threads: one at a time.
template <class T>
class FairQueue {
  struct Entry {
    T item;
    const void* owner;
  };
  using Entries = std::multimap<std::uint64_t, Entry>;

 public:
  using Position = typename Entries::iterator;

  std::size_t size() const noexcept { return entries_.size(); }
  bool empty() const noexcept { return entries_.empty(); }

  bool starts_with_urgent() const noexcept { return !empty() && entries_.begin()->first == urgent_round; }

  Position push(T item, const void* owner, bool is_urgent) {
    Owner& known = owners_[owner];
    const std::uint64_t round = is_urgent ? urgent_round : std::max(round_, known.last_round) + 1;
    const auto position = entries_.emplace(round, Entry{std::move(item), owner});
    known = {std::max(round, known.last_round), known.items + 1};
    return position;
  }

  // For these two, the queue must not be empty.
  const T& front() const noexcept { return entries_.begin()->second.item; }
  T pop() noexcept {
    round_ = std::max(round_, entries_.begin()->first);
    return remove(entries_.begin());
  }

  // Removes the first item that matches. There must be one.
  template <class Matches>
  T pop_first(Matches matches) noexcept {
    return remove(std::ranges::find_if(entries_, [&](const auto& entry) { return matches(entry.second.item); }));
  }

  T remove(Position position) noexcept {
    Entry entry = std::move(position->second);
    entries_.erase(position);
    const auto known = owners_.find(entry.owner);
    --known->second.items;
    if (known->second.items == 0) owners_.erase(known);
    return std::move(entry.item);
  }

 private:
  static constexpr std::uint64_t urgent_round = 0;

  struct Owner {
    std::uint64_t last_round = 0;
    std::size_t items = 0;
  };

  Entries entries_;
  std::unordered_map<const void*, Owner> owners_;
  std::uint64_t round_ = 0;
};

}  // namespace cellflow::detail
