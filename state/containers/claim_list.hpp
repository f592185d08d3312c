#pragma once

#include <cellflow/detail/atomic.hpp>
#include <cstdint>
#include <memory>
#include <utility>

namespace cellflow::detail {

// Per-thread data without thread-local ownership: a thread claims a free item for as long as it works, and the list
// grows only when all are taken. So memory follows the threads at work at once, not those that ever lived, and
// nothing has to happen when a thread ends. Each thread first tries the item that it had last, so in steady state a
// claim writes one cache line that no other thread writes.
//
// Threads:  any number may claim and visit at once. An item has one holder at a time.
// Progress: lock-free, apart from the allocator when the list grows.
template <class T>
class ClaimList {
  struct alignas(cache_line) Node {
    Atomic<bool> claimed{true};
    T item{};
    // Written before the node is linked. On a line of their own, since every thread's search reads them.
    alignas(cache_line) std::uint32_t index = 0;
    Node* next = nullptr;
  };

 public:
  class Claim {
   public:
    explicit Claim(ClaimList& list) : node_(list.claim()) {}
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    // Release: the next holder sees what this one left in the item.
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
    for (Node* node = head_.load(std::memory_order_relaxed); node != nullptr;) delete std::exchange(node, node->next);
  }

  // Visits every item, held or not.
  template <class Visit>
  void for_each(Visit visit) const {
    for (Node* node = head(); node != nullptr; node = node->next) visit(node->item);
  }

  // Sequentially consistent, as is a claim: a thread that sets a flag and then finds nothing held knows that every
  // later holder sees the flag.
  bool any_held() const noexcept {
    Node* node = head();
    while (node != nullptr && !node->claimed.load(std::memory_order_seq_cst)) node = node->next;
    return node != nullptr;
  }

 private:
  // Sequentially consistent, as is the link in claim(): a hazard scan that follows a swap must find every item whose
  // holder validated its hazard before that swap.
  Node* head() const noexcept { return head_.load(std::memory_order_seq_cst); }

  static bool try_claim(Node& node) noexcept {
    // Relaxed: only spares a taken item's line. The exchange acquires what ~Claim() released; see also any_held().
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
      do {
        node->next = first;
        node->index = first == nullptr ? 0 : first->index + 1;
      } while (!head_.compare_exchange_weak(first, node, std::memory_order_seq_cst));  // See head().
    }
    last_index = node->index;
    return node;
  }

  Atomic<Node*> head_{nullptr};
};

}  // namespace cellflow::detail
