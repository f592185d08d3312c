#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cellflow::detail {

// Numbers the distinct texts that it is given, from 0 and in the order in which they first come.
class KeyIndex {
 public:
  // Returns the key's number, which is the size() before the call if the key is new.
  std::size_t number_of(std::string_view key);

  std::size_t size() const noexcept { return ends_.size(); }

  std::string_view key(std::size_t number) const noexcept {
    const std::size_t start = number == 0 ? 0 : ends_[number - 1];
    return {keys_.data() + start, ends_[number] - start};
  }

  std::size_t bytes() const noexcept {
    return keys_.size() + (ends_.size() * sizeof(std::size_t)) + (slots_.size() * sizeof(Slot));
  }

 private:
  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t count = 0;  // the key's number plus 1, or 0 in a free slot
  };

  void grow();

  std::string keys_;               // one after another
  std::vector<std::size_t> ends_;  // where each ends
  std::vector<Slot> slots_;        // a hash table that is at most half full
};

}  // namespace cellflow::detail
