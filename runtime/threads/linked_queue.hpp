#pragma once

#include <cellflow/detail/atomic.hpp>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace cellflow::detail {

template <class Item, std::size_t EndsApart>
class LinkedQueue;

// The base of whatever can be in a LinkedQueue. An item can be in one queue at a time, and only once.
template <class Item>
class QueueLinks {
 private:
  template <class, std::size_t>
  friend class LinkedQueue;
  friend Item;

  QueueLinks() = default;

  Item* next_ = nullptr;
  Item* last_ = nullptr;     // in the first item of a list: the last item of that list
  std::uint64_t batch_ = 0;  // the items of a lower batch were pushed earlier
};

// A queue whose items hold their own links, so that push() allocates nothing and cannot fail.
//
// push() adds to a stack, the back. pop() takes the whole front list, keeps its first item and puts the rest back. When
// the front is empty, it takes the back instead, and reverses it. A thread therefore reads only the items that it
// owns, so an item may be freed as soon as it is popped.
//
// The price is that the rest is out of sight during a pop(), when another thread can find the queue empty. So a thread
// that has popped an item must look whether more remain, and if so see to it that some thread comes for them. With one
// popping thread the order is exactly first in, first out. With more, an item can be overtaken, but not for ever.
//
// In a busy queue, make `EndsApart` a cache line, so that pushing and popping do not write the same line.
//
// Threads:  any number. The accesses to both lists are sequentially consistent, so that empty() can be the condition
//           of an EventCount. That also passes each item from one thread to the next.
// Progress: lock-free. A thread that is suspended inside pop() delays the items that it holds, and no others.
template <class Item, std::size_t EndsApart = alignof(void*)>
class LinkedQueue {
 public:
  void push(Item& item) noexcept {
    item.next_ = back_.load(std::memory_order_relaxed);  // Relaxed, also on failure: it is linked to, and not read.
    while (!back_.compare_exchange_weak(item.next_, &item, std::memory_order_seq_cst, std::memory_order_relaxed)) {
    }
  }

  // Returns null if no item is in sight.
  Item* pop() noexcept {
    Item* first = take(front_);
    if (first == nullptr) first = oldest_first(take(back_));
    if (first == nullptr) return nullptr;
    if (Item* rest = first->next_) {
      rest->last_ = first->last_;
      put_back(rest);
    }
    return first;
  }

  bool empty() const noexcept {
    return front_.load(std::memory_order_seq_cst) == nullptr && back_.load(std::memory_order_seq_cst) == nullptr;
  }

 private:
  // The load only avoids writing to the cache line of an empty list.
  static Item* take(Atomic<Item*>& list) noexcept {
    if (list.load(std::memory_order_seq_cst) == nullptr) return nullptr;
    return list.exchange(nullptr, std::memory_order_seq_cst);
  }

  // Turns a stack into a list, and makes a batch of it.
  Item* oldest_first(Item* newest) noexcept {
    if (newest == nullptr || newest->next_ == nullptr) return newest;
    const std::uint64_t batch = batches_.fetch_add(1, std::memory_order_relaxed);  // Relaxed: it only ranks lists.
    Item* oldest = nullptr;
    for (Item* item = newest; item != nullptr;) {
      Item* older = item->next_;
      item->next_ = oldest;
      item->batch_ = batch;
      oldest = item;
      item = older;
    }
    oldest->last_ = newest;
    return oldest;
  }

  // If another thread has put a list back meanwhile, the two are joined, with the older one first.
  void put_back(Item* list) noexcept {
    for (;;) {
      Item* none = nullptr;
      if (front_.compare_exchange_strong(none, list, std::memory_order_seq_cst)) return;
      Item* other = take(front_);
      if (other == nullptr) continue;
      if (other->batch_ < list->batch_) std::swap(list, other);
      list->last_->next_ = other;
      list->last_ = other->last_;
    }
  }

  alignas(EndsApart) Atomic<Item*> back_{nullptr};
  alignas(EndsApart) Atomic<Item*> front_{nullptr};
  Atomic<std::uint64_t> batches_{0};
};

}  // namespace cellflow::detail
