#pragma once

#include <atomic>
#include <cellflow/detail/atomic.hpp>
#include <cstdint>
#include <memory>
#include <utility>

namespace cellflow::detail {

// Per-thread data that no thread owns permanently. A thread claims a free item for as long as it works, and the list
// grows only when all items are claimed. Memory use therefore depends on how many threads work at once, not on how many
// ever existed, and a thread that ends needs no clean-up. Each thread first tries the item that it claimed last, so in
// steady state a claim writes one cache line that no other thread writes.
//
// Threads:  any number may claim and visit at once. An item has one holder at a time.
// Progress: lock-free, apart from the allocator when the list grows.
template <class T>
class ClaimList {
  struct alignas(cache_line) Node {
    Atomic<bool> claimed{true};
    T item{};
    // `index` and `next` are written before the node is linked. They have their own cache line, because every thread
    // reads them when it searches the list.
    alignas(cache_line) std::uint32_t index = 0;
    Node* next = nullptr;
  };

 public:
  // Holds one item exclusively, from construction to destruction.
  class Claim {
   public:
    explicit Claim(ClaimList& list) : node_(list.claim()) {}
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    // Release: pairs with the exchange in try_claim(), so the next holder sees what this holder wrote to the item.
    ~Claim() { node_->claimed.store(false, std::memory_order_release); }

    T& operator*() const noexcept { return node_->item; }
    T* operator->() const noexcept { return &node_->item; }
    std::uint32_t index() const noexcept { return node_->index; }

   private:
    Node* node_;
  };

  ClaimList() noexcept = default;
  ClaimList(const ClaimList&) = delete;
  ClaimList& operator=(const ClaimList&) = delete;
  ~ClaimList() {
    // Relaxed: no other thread uses the list any more.
    Node* node = head_.load(std::memory_order_relaxed);
    while (node != nullptr) {
      Node* next = node->next;
      delete node;
      node = next;
    }
  }

  // Visits every item, including those that are claimed.
  template <class Visit>
  void for_each(Visit visit) const {
    for (Node* node = head(); node != nullptr; node = node->next) visit(node->item);
  }

  // Whether any item is claimed. These loads and the exchange in try_claim() are sequentially consistent. So if a
  // thread sets a flag and then finds no item claimed, every later holder sees the flag.
  bool any_held() const noexcept {
    Node* node = head();
    while (node != nullptr && !node->claimed.load(std::memory_order_seq_cst)) node = node->next;
    return node != nullptr;
  }

 private:
  // Sequentially consistent, like the compare-exchange that links a node in claim(). A hazard scan that follows a swap
  // must find every item whose holder validated its hazard before that swap.
  Node* head() const noexcept { return head_.load(std::memory_order_seq_cst); }

  static bool try_claim(Node& node) noexcept {
    // The load is relaxed, because it only avoids writing the cache line of a claimed item. The exchange acquires what
    // ~Claim() released, and is sequentially consistent for the sake of any_held().
    return !node.claimed.load(std::memory_order_relaxed) && !node.claimed.exchange(true, std::memory_order_seq_cst);
  }

  Node* claim() {
    static thread_local std::uint32_t last_index = 0;
    Node* first = head();
    Node* node = first;
    while (node != nullptr && node->index > last_index) node = node->next;
    if (node != nullptr && try_claim(*node)) return node;

    node = first;
    while (node != nullptr && !try_claim(*node)) node = node->next;
    if (node == nullptr) {
      node = new Node;
      // Sequentially consistent: pairs with the load in head(), which gives the reason.
      do {
        node->next = first;
        node->index = first == nullptr ? 0 : first->index + 1;
      } while (!head_.compare_exchange_weak(first, node, std::memory_order_seq_cst));
    }
    last_index = node->index;
    return node;
  }

  Atomic<Node*> head_{nullptr};
};

}  // namespace cellflow::detail
