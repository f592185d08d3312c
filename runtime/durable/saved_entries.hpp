#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "trace/checkpoints/run_log.hpp"

namespace cellflow::detail {

// Finds the entries that a run had saved before this attempt. A short log is held in memory. A long one is split into
// pages, of which only a few are in memory at a time. A resume asks in about the order in which the entries were
// written, so each page is read about once.
//
// Threads:  any number.
// Progress: wait-free for a short log. Otherwise a mutex, under which pages are read.
class SavedEntries {
 public:
  SavedEntries() = default;
  explicit SavedEntries(const RunLog& log);

  std::uint64_t size() const noexcept { return size_; }

  // Returns the last entry of the node in this context.
  std::optional<Entry> find(std::uint32_t node, std::span<const std::uint64_t> path) const;

 private:
  class Page;

  // The lowest and the highest context of one node in one page.
  struct Stretch {
    std::vector<std::uint64_t> lowest;
    std::vector<std::uint64_t> highest;
    std::size_t page;
  };

  // Stretches that do not overlap, in rising order.
  using Chain = std::vector<Stretch>;

  using StretchesByNode = std::unordered_map<std::uint32_t, std::vector<Stretch>>;

  // Returns the most chains that any node has.
  std::size_t make_chains(StretchesByNode stretches);
  std::shared_ptr<const Page> read_page(std::uint64_t after, std::uint64_t last) const;
  std::shared_ptr<const Page> page(std::size_t index) const;

  std::optional<RunLog> log_;
  std::uint64_t size_ = 0;
  std::shared_ptr<const Page> whole_;     // null if the log is empty, or split into pages
  std::vector<std::uint64_t> page_ends_;  // the number of each page's last entry
  std::unordered_map<std::uint32_t, std::vector<Chain>> chains_;

  mutable std::mutex mutex_;
  mutable std::list<std::pair<std::size_t, std::shared_ptr<const Page>>> in_memory_;  // the last one used is first
  mutable std::size_t most_in_memory_ = 0;
  mutable std::size_t reads_ = 0;
};

}  // namespace cellflow::detail
