#pragma once

#include <atomic>
#include <cellflow/detail/atomic.hpp>
#include <utility>

namespace cellflow::detail {

// A list that any number of threads can add to and read. Readers see the newest item first.
//
// Threads:  push() and for_each() at any time; clear() only while no other thread uses the list.
// Progress: lock-free, apart from the allocator.
template <class T>
class PushList {
 public:
  PushList() noexcept = default;
  PushList(const PushList&) = delete;
  PushList& operator=(const PushList&) = delete;
  ~PushList() { clear(); }

  void push(T item) {
    // Relaxed: the old head is only linked to, not read.
    auto* node = new Node{std::move(item), head_.load(std::memory_order_relaxed)};
    // Release: pairs with the acquire in for_each(). Later pushes continue the release sequence, so a reader sees the
    // older items fully written too.
    while (!head_.compare_exchange_weak(node->next, node, std::memory_order_release, std::memory_order_relaxed)) {
    }
  }

  template <class Visit>
  void for_each(Visit visit) const {
    // Acquire: pairs with the release in push().
    for (const Node* node = head_.load(std::memory_order_acquire); node != nullptr; node = node->next)
      visit(node->item);
  }

  void clear() noexcept {
    // Relaxed, in both accesses: no other thread uses the list during clear().
    Node* node = head_.load(std::memory_order_relaxed);
    while (node != nullptr) {
      Node* next = node->next;
      delete node;
      node = next;
    }
    head_.store(nullptr, std::memory_order_relaxed);
  }

 private:
  struct Node {
    T item;
    Node* next;
  };

  Atomic<Node*> head_{nullptr};
};

}  // namespace cellflow::detail
