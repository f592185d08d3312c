#pragma once

#include <array>
#include <cellflow/detail/atomic.hpp>
#include <cellflow/value.hpp>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "state/containers/hash_trie.hpp"

namespace cellflow::detail {

inline constexpr std::string_view tags_key = "$tags";

struct Ids {
  std::string request;
  std::string session;
  std::string user;
};

// Whether Labels has made this id up.
bool is_generated_id(std::string_view id);

// The ids and tags of a State. Ids that were not given are generated on first use, so a run whose ids are never read
// does not pay for them.
//
// Threads:  any number.
// Progress: lock-free, apart from the allocator.
class Labels {
 public:
  Labels(std::string_view request_id, std::string_view session_id, std::string_view user_id) {
    if (!request_id.empty() || !session_id.empty() || !user_id.empty()) set_ids(request_id, session_id, user_id);
  }
  Labels(const Labels&) = delete;
  Labels& operator=(const Labels&) = delete;
  ~Labels() { delete ids_.load(std::memory_order_relaxed); }  // Relaxed: no other thread uses the labels any more.

  const Ids& ids() const;

  void add_tag(std::string_view tag);

  // Reads the value of a `$tags` key. Throws TypeError unless the value is a string or a list of strings.
  static std::vector<std::string> parse_tags(const Value& tags);

  std::vector<std::string> tags() const;

 private:
  struct Tag {
    Tag(std::string_view tag, std::uint64_t rank) : text(tag), order(rank) {}
    bool matches(std::string_view tag) const noexcept { return text == tag; }

    std::string text;
    std::uint64_t order;
  };

  void set_ids(std::string_view request_id, std::string_view session_id, std::string_view user_id);

  mutable Atomic<const Ids*> ids_{nullptr};
  HashTrie<Tag> tags_;
  Atomic<std::uint64_t> next_order_{0};
};

}  // namespace cellflow::detail
