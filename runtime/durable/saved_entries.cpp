#include "runtime/durable/saved_entries.hpp"

#include <algorithm>
#include <bit>
#include <string>
#include <string_view>

#include "state/encoding/binary.hpp"

namespace cellflow::detail {
namespace {

constexpr std::size_t page_bytes = std::size_t{128} * 1024;

// Beyond this, as in a recursion, the contexts of too many pages overlap. Then the whole log is held in memory.
constexpr std::size_t most_chains = 32;

bool comes_before(std::span<const std::uint64_t> first, std::span<const std::uint64_t> second) noexcept {
  return std::ranges::lexicographical_compare(first, second);
}

}  // namespace

// Some entries, one after another, with a hash table of the last one for each key.
class SavedEntries::Page {
 public:
  Page(std::string bytes, std::size_t count)
      : bytes_(std::move(bytes)), offsets_(std::bit_ceil(count + (count / 2) + 1), none) {
    for (std::string_view rest = bytes_; !rest.empty();) {
      const std::size_t offset = bytes_.size() - rest.size();
      offsets_[place_of(key_of_entry(take_entry(rest)))] = offset;
    }
  }

  std::optional<Entry> find(std::string_view key) const {
    const std::size_t offset = offsets_[place_of(key)];
    return offset == none ? std::nullopt : std::optional(parse_entry(std::string_view(bytes_).substr(offset)));
  }

 private:
  static constexpr std::size_t none = SIZE_MAX;

  std::size_t place_of(std::string_view key) const {
    const std::size_t mask = offsets_.size() - 1;
    std::size_t place = digest(key) & mask;
    while (offsets_[place] != none && key_of_entry(std::string_view(bytes_).substr(offsets_[place])) != key)
      place = (place + 1) & mask;
    return place;
  }

  std::string bytes_;
  std::vector<std::size_t> offsets_;
};

SavedEntries::SavedEntries(const RunLog& log) : log_(log) {
  StretchesByNode stretches;
  std::string first_page;
  std::size_t bytes_in_page = 0;
  std::vector<std::uint64_t> path;
  size_ = log.for_each_entry([&](std::uint64_t sequence, std::string_view entry) {
    if (bytes_in_page >= page_bytes) {
      page_ends_.push_back(sequence - 1);
      bytes_in_page = 0;
    }
    bytes_in_page += entry.size();
    if (page_ends_.empty()) first_page += entry;
    std::vector<Stretch>& of_node = stretches[read_entry_key(entry, path)];
    if (of_node.empty() || of_node.back().page != page_ends_.size()) of_node.push_back({path, path, page_ends_.size()});
    if (comes_before(path, of_node.back().lowest)) of_node.back().lowest = path;
    if (comes_before(of_node.back().highest, path)) of_node.back().highest = path;
  });
  if (size_ == 0) return;
  page_ends_.push_back(size_);
  if (page_ends_.size() == 1) {
    whole_ = std::make_shared<const Page>(std::move(first_page), size_);
    return;
  }
  const std::size_t chains = make_chains(std::move(stretches));
  most_in_memory_ = 4 + (2 * chains);
  if (chains > most_chains) whole_ = read_page(0, size_);
}

std::size_t SavedEntries::make_chains(StretchesByNode stretches) {
  std::size_t most = 0;
  for (auto& [node, of_node] : stretches) {
    std::ranges::sort(of_node, {}, &Stretch::lowest);
    std::vector<Chain>& chains = chains_[node];
    for (Stretch& stretch : of_node) {
      const auto ends_before = [&](const Chain& chain) { return chain.back().highest < stretch.lowest; };
      const auto with_room = std::ranges::find_if(chains, ends_before);
      Chain& chain = with_room != chains.end() ? *with_room : chains.emplace_back();
      chain.push_back(std::move(stretch));
      most = std::max(most, chains.size());
      if (most > most_chains) return most;
    }
  }
  return most;
}

std::shared_ptr<const SavedEntries::Page> SavedEntries::read_page(std::uint64_t after, std::uint64_t last) const {
  std::string bytes;
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): there are pages only if there is a log
  log_->for_each_entry([&](std::uint64_t /*sequence*/, std::string_view entry) { bytes += entry; }, after, last);
  return std::make_shared<const Page>(std::move(bytes), last - after);
}

std::shared_ptr<const SavedEntries::Page> SavedEntries::page(std::size_t index) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(in_memory_, [&](const auto& known) { return known.first == index; });
  if (found != in_memory_.end()) {
    in_memory_.splice(in_memory_.begin(), in_memory_, found);
    return found->second;
  }
  // A resume that keeps reading the same pages again gets more room.
  ++reads_;
  if (reads_ % (2 * page_ends_.size()) == 0) most_in_memory_ *= 2;
  if (in_memory_.size() >= most_in_memory_) in_memory_.pop_back();
  return in_memory_.emplace_front(index, read_page(index == 0 ? 0 : page_ends_[index - 1], page_ends_[index])).second;
}

std::optional<Entry> SavedEntries::find(std::uint32_t node, std::span<const std::uint64_t> path) const {
  if (size_ == 0) return std::nullopt;
  std::string key;
  put_entry_key(key, node, path);
  if (whole_) return whole_->find(key);
  const auto chains = chains_.find(node);
  if (chains == chains_.end()) return std::nullopt;
  std::optional<Entry> last;
  std::size_t page_of_last = 0;
  for (const Chain& chain : chains->second) {
    const auto stretch =
        std::ranges::partition_point(chain, [&](const Stretch& each) { return comes_before(each.highest, path); });
    if (stretch == chain.end() || comes_before(path, stretch->lowest) || stretch->page < page_of_last) continue;
    if (std::optional<Entry> entry = page(stretch->page)->find(key)) {
      last = std::move(entry);
      page_of_last = stretch->page;
    }
  }
  return last;
}

}  // namespace cellflow::detail
