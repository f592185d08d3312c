// The store of a Runtime that has no database. A write is committed when it returns.
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "trace/store/checkpoint_store.hpp"

namespace cellflow::detail {
namespace {

class MemoryStore final : public CheckpointStore {
  using Rows = std::map<Key, std::string>;

 public:
  void write(Changes changes) override {
    // The map nodes are allocated first, so that running out of memory leaves the store unchanged.
    std::vector<Rows::node_type> nodes;
    for (auto& change : changes) {
      if (Row* row = std::get_if<Row>(&change)) {
        Rows one;
        const auto inserted = one.emplace(std::move(row->key), std::move(row->data)).first;
        nodes.push_back(one.extract(inserted));
      }
    }
    const std::lock_guard lock(mutex_);
    auto node = nodes.begin();
    for (const auto& change : changes) {
      if (const KeyRange* range = std::get_if<KeyRange>(&change)) {
        if (range->from < range->to) erase(rows_.lower_bound(range->from), rows_.lower_bound(range->to));
        continue;
      }
      erase(rows_.lower_bound(node->key()), rows_.upper_bound(node->key()));
      const auto inserted = rows_.insert(std::move(*node)).position;
      ++node;
      bytes_ += size_of(*inserted);
    }
  }

  void append(Tail& tail, std::string_view entry) override {
    const std::lock_guard lock(mutex_);
    const auto key = [&](std::uint64_t first) {
      return Key{tail.kind, tail.name, "", static_cast<std::int64_t>(first)};
    };
    const auto block = rows_.find(key(tail.block));
    if (block != rows_.end() && block->second.size() < block_bytes) {
      block->second += entry;
      bytes_ += entry.size();
    } else {
      const auto inserted = rows_.emplace(key(tail.next_sequence), entry).first;
      bytes_ += size_of(*inserted);
      tail.block = tail.next_sequence;
    }
    ++tail.next_sequence;
  }

  bool when_settled(std::function<void()> /*then*/) override { return false; }

  void throw_if_failed() const override {}
  void wait_until_committed() override {}

  std::vector<Row> read(const KeyRange& range, ReadLimit limit, Order order) const override {
    const std::lock_guard lock(mutex_);
    std::vector<Row> found;
    if (range.to < range.from) return found;
    auto first = rows_.lower_bound(range.from);
    auto last = rows_.lower_bound(range.to);
    while (first != last && !limit.is_reached()) {
      if (order == Order::ascending) {
        found.push_back({first->first, first->second});
        ++first;
      } else {
        --last;
        found.push_back({last->first, last->second});
      }
      limit.count(found.back());
    }
    return found;
  }

  std::uint64_t bytes() const override {
    const std::lock_guard lock(mutex_);
    return bytes_;
  }

  std::optional<std::int64_t> prune_traces(std::int64_t /*cutoff_ns*/) override { return std::nullopt; }

 private:
  static std::size_t size_of(const Rows::value_type& row) noexcept {
    return sizeof(row) + row.first.name.size() + row.first.part.size() + row.second.size();
  }

  void erase(Rows::iterator first, Rows::iterator last) noexcept {
    while (first != last) {
      bytes_ -= size_of(*first);
      first = rows_.erase(first);
    }
  }

  mutable std::mutex mutex_;
  Rows rows_;
  std::uint64_t bytes_ = 0;
};

}  // namespace

std::unique_ptr<CheckpointStore> make_memory_store() { return std::make_unique<MemoryStore>(); }

}  // namespace cellflow::detail
