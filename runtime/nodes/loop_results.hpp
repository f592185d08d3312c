#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

#include "runtime/graph/plan_data.hpp"
#include "runtime/graph/tile_data.hpp"

namespace cellflow::detail {

// Puts the first `count` of `results` into the list, from the position `first` on. If `takes` is set, each result is
// a Value that the tile keeps and that nothing else will read, so it is moved.
inline void put_datums(ListWriter& list, std::size_t first, Column results, std::size_t count, TileMemory& memory,
                       bool takes = false) {
  if (std::byte* const words = list.words()) {
    const Datum* result = &results[0];
#pragma GCC unroll 4
    for (std::size_t i = 0; i < count; ++i, result += results.step())
      std::memcpy(words + ((first + i) * sizeof(std::uint64_t)), &result->bits, sizeof(std::uint64_t));
    return;
  }
  for (std::size_t i = 0; i < count; ++i)
    list.put(first + i, takes ? TileMemory::take(results[i]) : value_of(results[i], memory));
}

// The lists that a loop's iterations yield into.
//
// Threads: any number may call put() and put_failure(), at different indices. The other functions run alone.
class LoopResults {
 public:
  explicit LoopResults(const Compound& loop) : finished_(loop.writers.size()) {
    for (const MakeListWriter make : loop.writers) writers_.push_back(make());
  }

  std::size_t lists() const noexcept { return writers_.size(); }

  void resize(std::size_t size) {
    for (const auto& writer : writers_) writer->resize(size);
  }

  // Takes one value for each list, and leaves them null.
  void put(std::size_t index, std::span<Value> yielded) {
    for (std::size_t i = 0; i < writers_.size(); ++i) writers_[i]->put(index, Value(std::move(yielded[i])));
  }

  ListWriter& writer(std::size_t list) const noexcept { return *writers_[list]; }

  // Returns true if the loop collects failures, and so has taken this one.
  bool put_failure(std::size_t index, const Failure& failure) {
    return !writers_.empty() && writers_[0]->put_failure(index, failure);
  }

  // Making a list can throw, so all of them are made here, before any is published.
  std::span<Value> finish() {
    for (std::size_t i = 0; i < writers_.size(); ++i) finished_[i] = writers_[i]->finish();
    return finished_;
  }

  void discard() noexcept {
    for (const auto& writer : writers_) writer->discard();
    std::ranges::fill(finished_, Value());
  }

 private:
  std::vector<std::unique_ptr<ListWriter>> writers_;
  std::vector<Value> finished_;
};

}  // namespace cellflow::detail
