#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cellflow/detail/atomic.hpp>
#include <cstdint>
#include <memory>

namespace cellflow::detail {

// A hash set that only grows. Every node holds one entry and eight children, and the next three bits of the hash choose
// the child. Nothing is ever moved or resized, and an empty set is one null pointer.
//
// Threads:  any number may find, insert and visit at once. Entries keep their addresses.
// Progress: find() is wait-free; insertion is lock-free, apart from the allocator.
template <class Entry>
class HashTrie {
 public:
  HashTrie() noexcept = default;
  HashTrie(const HashTrie&) = delete;
  HashTrie& operator=(const HashTrie&) = delete;
  ~HashTrie() { destroy(root_); }

  // Returns the entry with this hash for which `Entry::matches(key)` is true, or null.
  template <class Key>
  Entry* find(std::uint64_t hash, const Key& key) const noexcept {
    std::uint64_t route = hash;
    for (Node* node = follow(root_); node != nullptr; node = follow(node->child(route))) {
      if (node->hash == hash && node->entry.matches(key)) return &node->entry;
    }
    return nullptr;
  }

  // If the key is missing, constructs an entry from `key` and `more`. When two threads insert the same key at once,
  // both get the entry that was linked first.
  template <class Key, class... More>
  Entry& find_or_insert(std::uint64_t hash, const Key& key, const More&... more) {
    std::unique_ptr<Node> fresh;
    std::uint64_t route = hash;
    Link* link = &root_;
    for (;;) {
      Node* node = follow(*link);
      if (node == nullptr) {
        if (!fresh) fresh = std::make_unique<Node>(hash, key, more...);
        // The release half publishes the new entry to follow(). On failure, the acquire half makes the other thread's
        // entry visible.
        if (link->compare_exchange_strong(node, fresh.get(), std::memory_order_acq_rel)) return fresh.release()->entry;
      }
      if (node->hash == hash && node->entry.matches(key)) return node->entry;
      link = &node->child(route);
    }
  }

  template <class Visit>
  void for_each(Visit visit) const {
    walk(root_, visit);
  }

 private:
  struct Node;
  using Link = Atomic<Node*>;

  struct Node {
    template <class... Arguments>
    explicit Node(std::uint64_t key_hash, const Arguments&... arguments) : hash(key_hash), entry(arguments...) {}

    // Rotates `route` to its next three bits, and returns the link that they select.
    Link& child(std::uint64_t& route) noexcept {
      route = std::rotl(route, 3);
      return children[route % children.size()];
    }

    std::uint64_t hash;
    std::array<Link, 8> children{};
    Entry entry;
  };

  // Acquire: pairs with the compare-exchange in find_or_insert(), so the entry is fully constructed.
  static Node* follow(const Link& link) noexcept { return link.load(std::memory_order_acquire); }

  template <class Visit>
  static void walk(const Link& link, Visit& visit) {
    if (const Node* node = follow(link)) {
      visit(node->entry);
      for (const Link& child : node->children) walk(child, visit);
    }
  }

  static void destroy(const Link& link) noexcept {
    if (const Node* node = follow(link)) {
      for (const Link& child : node->children) destroy(child);
      delete node;
    }
  }

  Link root_{nullptr};
};

}  // namespace cellflow::detail
